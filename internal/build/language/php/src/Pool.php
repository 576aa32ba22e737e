<?php

declare(strict_types=1);

namespace Rouse;

/** Gives each call a worker to itself, and starts workers as they are needed. */
final class Pool
{
    /** @var list<Worker> */
    private array $idle = [];
    /** @var list<\Fiber> at most one for each connection */
    private array $queue = [];

    /**
     * @param int $free how many calls may run at once
     * @param list<string> $arguments for each worker
     */
    public function __construct(private int $free, private readonly array $arguments)
    {
    }

    public function call(string $request): Response
    {
        if ($this->free-- <= 0) {
            $this->queue[] = \Fiber::getCurrent();
            \Fiber::suspend();
        }
        try {
            $this->idle = array_values(array_filter($this->idle, fn (Worker $idle): bool => $idle->isFit()));
            $worker = array_pop($this->idle) ?? new Worker($this->arguments);
            $response = $worker->call($request);
            $this->idle[] = $worker;
            return $response;
        } catch (\UnderflowException | Refusal) {
            return Response::failure('its PHP process crashed, was killed or gave no answer');
        } finally {
            $this->free++;
            Loop::wake(array_shift($this->queue));
        }
    }
}
