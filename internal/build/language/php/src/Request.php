<?php

declare(strict_types=1);

namespace Rouse;

/** A request, read whole. */
final class Request
{
    public const MAX_BODY = 32 << 20;
    /** PHP's server takes 80 KiB. */
    public const MAX_HEAD = 64 << 10;
    /** PHP's server needs all of the path in its first read, of 16 KiB. */
    public const MAX_TARGET = 8 << 10;
    public const METHODS = ['GET', 'HEAD', 'POST', 'PUT', 'PATCH', 'DELETE', 'OPTIONS'];

    /**
     * The headers that are not passed on. Rouse-Call is for call.php, and a name with an underscore
     * could pass for one with a hyphen in $_SERVER.
     */
    private const DROPPED = '/^(connection|content-length|transfer-encoding|expect|upgrade|rouse-call)$|[_.]/';

    /** @param array<string, string> $headers by lower-case name */
    public function __construct(
        public readonly string $method,
        public readonly string $target,
        private readonly array $headers = [],
        private readonly string $body = '',
        public readonly bool $keepAlive = false,
    ) {
    }

    public static function read(Stream $client): self
    {
        $lines = explode("\r\n", $client->until("\r\n\r\n", self::MAX_HEAD));
        if (!preg_match('~^([\w-]+) (\S+) HTTP/1\.([01])$~', array_shift($lines), $start)) {
            throw new Refusal('The request is not HTTP/1.1.', 400);
        }
        if (strlen($start[2]) > self::MAX_TARGET) {
            throw new Refusal('The URL is longer than 8 KiB.', 414);
        }
        $headers = [];
        foreach ($lines as $line) {
            if (!preg_match('/^([^\s:]+):([^\r\n]*)$/D', $line, $field)) {
                throw new Refusal('A header is malformed.', 400);
            }
            $name = strtolower($field[1]);
            $before = isset($headers[$name]) ? $headers[$name] . ($name === 'cookie' ? '; ' : ', ') : '';
            $headers[$name] = $before . trim($field[2]);
        }
        if (isset($headers['expect'])) {
            $client->write("HTTP/1.1 100 Continue\r\n\r\n");
        }
        $body = isset($headers['transfer-encoding'])
            ? self::readChunks($client)
            : $client->take(self::size($headers['content-length'] ?? '0', 10, self::MAX_BODY));
        $keepAlive = $start[3] === '1' && stripos($headers['connection'] ?? '', 'close') === false;
        return new self($start[1], $start[2], $headers, $body, $keepAlive);
    }

    /** Returns the request as a worker gets it. A note tells call.php what to do. */
    public function encode(?string $note): string
    {
        // PHP's server refuses bytes outside ASCII, and the methods that it has not heard of.
        $target = preg_replace_callback('/[^!-~]/', fn (array $byte): string => rawurlencode($byte[0]), $this->target);
        $method = $note === null || in_array($this->method, self::METHODS, true) ? $this->method : 'PUT';
        $head = "$method $target HTTP/1.1\r\n" . ($note === null ? '' : "Rouse-Call: $note\r\n");
        foreach ($this->headers as $name => $value) {
            $name = (string) $name;
            $head .= preg_match(self::DROPPED, $name) ? '' : ucwords($name, '-') . ": $value\r\n";
        }
        return $head . 'Content-Length: ' . strlen($this->body) . "\r\n\r\n" . $this->body;
    }

    private static function readChunks(Stream $client): string
    {
        $line = fn (): string => $client->until("\r\n", self::MAX_HEAD);
        $body = '';
        while ($size = self::size(explode(';', $line())[0], 16, self::MAX_BODY - strlen($body))) {
            $body .= $client->take($size);
            $line();
        }
        while ($line() !== '') {
            // Trailers are dropped.
        }
        return $body;
    }

    private static function size(string $digits, int $base, int $limit): int
    {
        if (!preg_match($base === 16 ? '/^[\da-f]+$/i' : '/^\d+$/', $digits)) {
            throw new Refusal('The length of the body is not a number.', 400);
        }
        $size = intval($digits, $base);
        return $size <= $limit ? $size : throw new Refusal('The body is larger than 32 MiB.', 413);
    }
}
