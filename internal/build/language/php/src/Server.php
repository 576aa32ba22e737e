<?php

declare(strict_types=1);

namespace Rouse;

/** Holds the connections, with a fiber for each. */
final class Server
{
    /** With three for each worker, this keeps descriptors under the 1,024 that stream_select takes. */
    private const MAX_CONNECTIONS = 512;
    private const MAX_WORKERS = 128;
    private const WORKERS = 8;

    private int $connections = 0;
    private ?\Fiber $blocked = null;

    /** @param ?Metrics $metrics null for a whole program, which gets every path */
    private function __construct(private readonly Pool $pool, private readonly ?Metrics $metrics)
    {
    }

    /** @param list<string> $program the arguments that serve a whole program, if it is one */
    public static function run(int $port, array $program): never
    {
        $workers = getenv('PHP_CLI_SERVER_WORKERS');
        $workers = in_array($workers, [false, ''], true) ? (string) self::WORKERS : $workers;
        if (!preg_match('/^[1-9]\d*$/', $workers) || $workers > self::MAX_WORKERS) {
            self::quit('PHP_CLI_SERVER_WORKERS must be a number from 1 to ' . self::MAX_WORKERS . '.');
        }
        $pool = new Pool((int) $workers, $program ?: [dirname(__DIR__) . '/call.php']);
        if (!$program) {
            $loaded = $pool->call((new Request('GET', '/', ['host' => 'localhost']))->encode('?load'));
            if ($loaded->status !== 200) {
                self::quit($loaded->body);
            }
        }
        (new self($pool, $program ? null : new Metrics()))->listen($port);
    }

    private static function quit(string $cause): never
    {
        fwrite(STDERR, "$cause\n");
        exit(1);
    }

    private function listen(int $port): never
    {
        $options = stream_context_create(['socket' => ['backlog' => 4096, 'tcp_nodelay' => true]]);
        $listener = @stream_socket_server("tcp://127.0.0.1:$port", error_message: $error, context: $options)
            ?: self::quit("Cannot listen on port $port: $error");
        while (true) {
            if ($this->connections === self::MAX_CONNECTIONS) {
                $this->blocked = \Fiber::getCurrent();
                \Fiber::suspend();
            }
            Loop::await($listener);
            if ($socket = @stream_socket_accept($listener, 0)) {
                $this->connections++;
                Loop::spawn(fn () => $this->serve(new Stream($socket)));
                unset($socket);
            }
        }
    }

    private function serve(Stream $client): void
    {
        try {
            while ($this->exchange($client)) {
                // The connection is kept alive.
            }
        } catch (\UnderflowException) {
            // The client has left.
        }
        $client->shutDown();
        $this->connections--;
        Loop::wake($this->blocked);
        $this->blocked = null;
    }

    /** Answers one request, and returns whether another may follow. */
    private function exchange(Stream $client): bool
    {
        try {
            $request = Request::read($client);
        } catch (Refusal $refusal) {
            $client->write((new Response($refusal->getCode(), $refusal->getMessage()))->encode(false));
            $client->shutDown(STREAM_SHUT_WR);
            while ($client->some() !== '') {
                // Closing with input unread would reset the connection, and the answer might be lost.
            }
            return false;
        }
        // A full server keeps no idle connection, so that those in the backlog get their turn.
        $keepAlive = $request->keepAlive && $this->connections < self::MAX_CONNECTIONS;
        $client->write($this->answer($request)->encode($keepAlive, $request->method === 'HEAD'));
        return $keepAlive;
    }

    private function answer(Request $request): Response
    {
        if ($this->metrics === null) {
            return $this->pool->call($request->encode(null));
        }
        switch ($request->method . ' ' . explode('?', $request->target)[0]) {
            case 'GET /healthz':
                return new Response(200, 'OK');
            case 'GET /metrics':
                return new Response(200, $this->metrics->text());
        }
        $start = hrtime(true);
        $response = $this->pool->call($request->encode($request->method));
        $this->metrics->add($request->method, $response->status, (hrtime(true) - $start) / 1e9);
        return $response;
    }
}
