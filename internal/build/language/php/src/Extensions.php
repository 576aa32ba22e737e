<?php

declare(strict_types=1);

namespace Rouse;

use Slim\Http;

/** The event's extensions. Slim is loaded when a handler first asks for one. */
final class Extensions extends \stdClass
{
    /** An autoloader that brings in the default dependencies, behind the function's own. */
    public static function loadDefaults(): void
    {
        $defaults = dirname(__DIR__) . '/defaults/autoload.php';
        if (is_file($defaults)) {
            require_once $defaults;
        }
    }

    public function __isset(string $name): bool
    {
        return in_array($name, ['request', 'response'], true) && class_exists(Http\Request::class);
    }

    public function __get(string $name): ?object
    {
        if (!in_array($name, ['request', 'response'], true)) {
            return null;
        }
        if (!class_exists(Http\Request::class)) {
            throw new \LogicException(
                "extensions->$name needs Slim 3: require slim/slim ^3 in composer.json, or use \$_SERVER and header()"
            );
        }
        // Slim takes the script's name for a base, and cuts it off the path.
        $server = ['SCRIPT_NAME' => '/index.php', 'PHP_SELF' => '/index.php'] + $_SERVER;
        return $this->$name = $name === 'request'
            ? Http\Request::createFromEnvironment(new Http\Environment($server))
            : new Http\Response();
    }
}
