<?php

declare(strict_types=1);

namespace Rouse;

/** Runs fibers that wait for streams. They all end with the process. */
final class Loop
{
    /** @var list<\Fiber> */
    private static array $ready = [];
    /** @var array<int, \Fiber> by the id of the stream that each waits for */
    private static array $waiting = [];
    /** @var array<int, resource> */
    private static array $reads = [];
    /** @var array<int, resource> */
    private static array $writes = [];

    public static function spawn(callable $work): void
    {
        self::wake(new \Fiber($work));
    }

    public static function wake(?\Fiber $fiber): void
    {
        if ($fiber !== null) {
            self::$ready[] = $fiber;
        }
    }

    /** @param resource $stream for which no other fiber waits */
    public static function await(mixed $stream, bool $write = false): void
    {
        $id = (int) $stream;
        self::$waiting[$id] = \Fiber::getCurrent();
        $write ? self::$writes[$id] = $stream : self::$reads[$id] = $stream;
        \Fiber::suspend();
    }

    public static function run(): never
    {
        while (true) {
            while ($fiber = array_shift(self::$ready)) {
                $fiber->isStarted() ? $fiber->resume() : $fiber->start();
            }
            [$reads, $writes, $none] = [self::$reads, self::$writes, null];
            // Thawing a frozen instance may interrupt the wait.
            if (@stream_select($reads, $writes, $none, null) === false) {
                continue;
            }
            foreach (array_keys($reads + $writes) as $id) {
                self::wake(self::$waiting[$id]);
                unset(self::$waiting[$id], self::$reads[$id], self::$writes[$id]);
            }
        }
    }
}
