<?php

declare(strict_types=1);

namespace Rouse;

/** One of PHP's built-in servers. It ends when this object or this process does. */
final class Worker
{
    /** The input ends however its owner goes, and the shell then ends the server. */
    private const GUARD = 'unset PHP_CLI_SERVER_WORKERS; "$@" & exec 2>&-; read -r _; kill -9 $!; wait';
    private const SETTINGS = [
        'display_errors=0', 'log_errors=1', 'html_errors=0', 'expose_php=0', 'variables_order=EGPCS',
        'max_execution_time=0', 'max_input_time=-1', 'memory_limit=128M', 'error_log=',
        'post_max_size=' . Request::MAX_BODY, 'upload_max_filesize=' . Request::MAX_BODY,
        // Code for PHP 7, Slim 3 too, would fill the log on every call.
        'error_reporting=E_ALL & ~E_DEPRECATED',
        // The code never changes. Each worker has a cache of its own, and touches all of this buffer.
        'opcache.validate_timestamps=0', 'opcache.file_update_protection=0', 'opcache.interned_strings_buffer=2',
    ];
    /** The lines that the server logs for every connection. */
    private const CHATTER = '/^\[[^]\n]+\] 127\.0\.0\.1:\d+ (Accepted|Closing|\[\d+\]: .*)\n/m';
    /** PHP's server grows by some bytes with each call, so it is replaced after this many. */
    private const MAX_CALLS = 5000;

    private int $calls = 0;
    /** @var resource */
    private mixed $input = null;
    private string $address;

    /** @param list<string> $arguments what follows `php -S ADDRESS` */
    public function __construct(array $arguments)
    {
        $settings = array_map(fn (string $setting): string => "-d$setting", self::SETTINGS);
        $command = ['/bin/sh', '-c', self::GUARD, 'sh', PHP_BINARY, ...$settings, '-S', '127.0.0.1:0', ...$arguments];
        $process = @proc_open($command, [0 => ['pipe', 'r'], 2 => ['pipe', 'w']], $pipes)
            ?: throw new \UnderflowException();
        $this->input = $pipes[0];
        $log = new Stream($pipes[2]);
        while (!preg_match('~\(http://(127\.0\.0\.1:\d+)\) started~', $line = $log->until("\n", 1 << 20), $found)) {
            fwrite(STDERR, "$line\n");
        }
        $this->address = $found[1];
        Loop::spawn(static function () use ($log, $process): void {
            while (($text = $log->some()) !== '') {
                fwrite(STDERR, (string) preg_replace(self::CHATTER, '', $text));
            }
            proc_close($process);
        });
    }

    private function isAlive(): bool
    {
        return is_resource($this->input);
    }

    public function isFit(): bool
    {
        return $this->isAlive() && $this->calls < self::MAX_CALLS;
    }

    /** Throws UnderflowException if the server has died. */
    public function call(string $request): Response
    {
        $this->calls++;
        $socket = @stream_socket_client("tcp://$this->address") ?: throw new \UnderflowException();
        $stream = new Stream($socket);
        $stream->write($request);
        return Response::read($stream);
    }

    public function __destruct()
    {
        if ($this->isAlive()) {
            fclose($this->input);
        }
    }
}
