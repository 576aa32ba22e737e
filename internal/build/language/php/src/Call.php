<?php

declare(strict_types=1);

namespace Rouse;

use Psr\Http\Message\ResponseInterface;

/** One call, inside a worker. */
final class Call
{
    private const FATAL = E_ERROR | E_PARSE | E_CORE_ERROR | E_COMPILE_ERROR | E_USER_ERROR | E_RECOVERABLE_ERROR;

    /** The call only checks that the handler loads. */
    private static bool $loading;
    private static bool $returned = false;
    private static string $body = '';
    private static string $lastOutput = '';

    public static function begin(): void
    {
        self::$loading = $_SERVER['HTTP_ROUSE_CALL'] === '?load';
        $_SERVER['REQUEST_METHOD'] = self::$loading ? 'GET' : $_SERVER['HTTP_ROUSE_CALL'];
        unset($_SERVER['HTTP_ROUSE_CALL']);
        if (self::$loading) {
            ini_set('log_errors', '0');
        }
        spl_autoload_register(Extensions::loadDefaults(...));
        // This runs after exit and fatal errors too. The second step comes after the handler's own.
        register_shutdown_function(static function (): void {
            $error = error_get_last();
            register_shutdown_function(self::end(...), $error !== null && $error['type'] & self::FATAL ? $error : null);
        });
        self::discardOutput();
    }

    public static function file(): string
    {
        return dirname(__DIR__, 2) . '/' . getenv('MOD_NAME') . '.php';
    }

    public static function invoke(): void
    {
        $name = (string) getenv('FUNC_HANDLER');
        if (!function_exists($name) || !(new \ReflectionFunction($name))->isUserDefined()) {
            self::fail(basename(self::file()) . " has no global function $name: define it, or correct the handler.");
        } elseif (self::$loading) {
            http_response_code(200);
        } else {
            $event = self::event();
            $result = $name($event, (object) [
                'function-name' => $name,
                'timeout' => getenv('FUNC_TIMEOUT'),
                'runtime' => getenv('FUNC_RUNTIME'),
                'memory-limit' => getenv('FUNC_MEMORY_LIMIT'),
            ]);
            // The cast sees only a response that the handler has asked for or set.
            self::$body = $result instanceof ResponseInterface
                ? self::adopt($result)
                : self::adopt(((array) ($event->extensions ?? []))['response'] ?? null) . self::render($result);
        }
        self::$returned = true;
    }

    private static function event(): \stdClass
    {
        $data = (string) file_get_contents('php://input');
        $event = ['data' => ($_SERVER['CONTENT_TYPE'] ?? '') === 'application/json' ? json_decode($data) : $data];
        foreach (['id', 'type', 'time', 'namespace'] as $field) {
            $event["event-$field"] = $_SERVER['HTTP_EVENT_' . strtoupper($field)] ?? null;
        }
        return (object) ($event + ['extensions' => new Extensions()]);
    }

    /** Sets the status and headers of a PSR-7 response, and returns its body. */
    private static function adopt(?ResponseInterface $response): string
    {
        if ($response === null) {
            return '';
        }
        $status = $response->getStatusCode() === 200 ? http_response_code() : $response->getStatusCode();
        foreach ($response->getHeaders() as $name => $values) {
            foreach ($values as $value) {
                header("$name: $value", false);
            }
        }
        http_response_code($status);
        return (string) $response->getBody();
    }

    private static function render(mixed $result): string
    {
        if ($result === null || is_scalar($result) || $result instanceof \Stringable) {
            return (string) $result;
        }
        if (!preg_grep('/^content-type:/i', headers_list())) {
            header('Content-Type: application/json');
        }
        return json_encode($result, JSON_THROW_ON_ERROR | JSON_UNESCAPED_SLASHES | JSON_UNESCAPED_UNICODE);
    }

    /** @param ?array{message: string, file: string, line: int} $fatal which PHP has logged */
    private static function end(?array $fatal): void
    {
        while (ob_get_level() > 0 && @ob_end_flush()) {
            // The handler may have left buffers of its own.
        }
        if ($fatal !== null) {
            $message = explode("\nStack trace:", $fatal['message'])[0];
            self::fail(self::$loading ? "{$fatal['file']}:{$fatal['line']}: $message" : null);
        } elseif (!self::$returned && (self::$loading || http_response_code() === 200)) {
            // A redirect that ends with exit has set its status, and is no failure.
            self::fail(rtrim(basename(self::file()) . ' called exit or die. ' . self::$lastOutput));
        }
        echo self::$body;
        self::discardOutput();
    }

    private static function fail(?string $cause): void
    {
        if (!headers_sent()) {
            header_remove();
            header('Content-Type: text/plain; charset=utf-8', true, 500);
        }
        self::$body = 'Internal Server Error';
        if (self::$loading) {
            // The platform shows the last 900 bytes of a start that fails.
            self::$body = substr(str_replace(dirname(__DIR__, 2) . '/', '', (string) $cause), 0, 800);
        } elseif ($cause !== null) {
            error_log($cause);
        }
    }

    /** It keeps the last piece, which may be what die was given. */
    private static function discardOutput(): void
    {
        ob_start(static function (string $output): string {
            self::$lastOutput = $output === '' ? self::$lastOutput : substr($output, -400);
            return '';
        }, 1);
    }
}
