<?php

declare(strict_types=1);

namespace Rouse;

/** A response, held whole. */
final class Response
{
    /** @param list<string> $headers lines, with none about the length or the connection */
    public function __construct(
        public readonly int $status,
        public readonly string $body,
        private readonly array $headers = ['Content-Type: text/plain; charset=utf-8'],
    ) {
    }

    /** Reads a worker's response, which ends with its connection. */
    public static function read(Stream $worker): self
    {
        $lines = explode("\r\n", $worker->until("\r\n\r\n", 1 << 20));
        $status = (int) substr(array_shift($lines), strlen('HTTP/1.1 '), 3);
        $headers = preg_grep('/^(host|connection|content-length|transfer-encoding):/i', $lines, PREG_GREP_INVERT);
        $body = '';
        while (($bytes = $worker->some()) !== '') {
            $body .= $bytes;
        }
        // After a status such as 100, the client would wait for another.
        return $status >= 200 ? new self($status, $body, array_values($headers)) : self::failure("status $status");
    }

    public static function failure(string $cause): self
    {
        fwrite(STDERR, "The call failed: $cause.\n");
        return new self(500, 'Internal Server Error');
    }

    public function encode(bool $keepAlive, bool $headOnly = false): string
    {
        $lines = ["HTTP/1.1 $this->status ", ...$this->headers];
        $empty = $headOnly || $this->status === 204 || $this->status === 304;
        if (!$empty) {
            $lines[] = 'Content-Length: ' . strlen($this->body);
        }
        if (!$keepAlive) {
            $lines[] = 'Connection: close';
        }
        return implode("\r\n", $lines) . "\r\n\r\n" . ($empty ? '' : $this->body);
    }
}
