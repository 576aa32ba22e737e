<?php

// Serves the handler or, given arguments for `php -S`, a whole program.
//
// Only PHP's built-in server gives a script header(), $_POST and a fresh state for each call. But it
// has no keep-alive, and its own workers each take several connections and serve them in turn. So
// this process holds the connections, and gives one call at a time to each of several such servers.

declare(strict_types=1);

namespace Rouse;

foreach (['Loop', 'Stream', 'Refusal', 'Request', 'Response', 'Worker', 'Pool', 'Metrics', 'Server'] as $class) {
    require __DIR__ . "/src/$class.php";
}

Loop::spawn(fn () => Server::run((int) getenv('PORT'), array_slice($argv, 1)));
Loop::run();
