<?php

declare(strict_types=1);

namespace Rouse;

/** A socket or pipe that blocks only its fiber. It throws UnderflowException if the other end has left. */
final class Stream
{
    private const PIECE = 1 << 16;

    private string $buffer = '';

    /** @param resource $handle */
    public function __construct(private readonly mixed $handle)
    {
        stream_set_blocking($handle, false);
        stream_set_read_buffer($handle, 0);
    }

    /** Returns what has come, which is empty only at the end. */
    public function some(): string
    {
        [$bytes, $this->buffer] = [$this->buffer, ''];
        return $bytes === '' ? $this->receive() : $bytes;
    }

    /** Returns the text before a mark, and drops the mark. */
    public function until(string $mark, int $limit): string
    {
        while (($end = strpos($this->buffer, $mark)) === false && strlen($this->buffer) <= $limit) {
            $this->fill();
        }
        if ($end === false || $end > $limit) {
            throw new Refusal('The headers are too large.', 431);
        }
        return substr($this->take($end + strlen($mark)), 0, $end);
    }

    public function take(int $size): string
    {
        while (strlen($this->buffer) < $size) {
            $this->fill();
        }
        [$bytes, $this->buffer] = [substr($this->buffer, 0, $size), substr($this->buffer, $size)];
        return $bytes;
    }

    public function write(string $bytes): void
    {
        for ($done = 0; $done < strlen($bytes); $done += $written) {
            $written = @fwrite($this->handle, substr($bytes, $done, self::PIECE));
            if ($written === false) {
                throw new \UnderflowException();
            }
            if ($written === 0) {
                Loop::await($this->handle, write: true);
            }
        }
    }

    /** Workers inherit the sockets that are open when they start, so closing one would not end it. */
    public function shutDown(int $how = STREAM_SHUT_RDWR): void
    {
        @stream_socket_shutdown($this->handle, $how);
    }

    private function fill(): void
    {
        $bytes = $this->receive();
        $this->buffer .= $bytes !== '' ? $bytes : throw new \UnderflowException();
    }

    private function receive(): string
    {
        do {
            Loop::await($this->handle);
            $bytes = @fread($this->handle, self::PIECE);
        } while ($bytes === '' && !feof($this->handle));
        return (string) $bytes;
    }
}
