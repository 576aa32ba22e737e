<?php

// Checks the entry file and looks for the handler, and runs none of the code.

declare(strict_types=1);

namespace Rouse;

require __DIR__ . '/src/Source.php';

[, $entry, $handler] = $argv + [null, null, null];

if ($entry === null) {
    exit;
}
$fault = Source::checkEntry($entry);
if ($fault === null && $handler !== null && !Source::declares($entry, $handler)) {
    $fault = "$entry has no function $handler: define it, or correct the handler.";
}
if ($fault !== null) {
    fwrite(STDERR, "$fault\n");
    exit(1);
}
