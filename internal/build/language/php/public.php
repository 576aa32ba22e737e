<?php

// Routes for a program in public/. By itself PHP's server gives 404 for a route with a dot, and serves dotfiles.

declare(strict_types=1);

if (
    is_file($_SERVER['DOCUMENT_ROOT'] . $_SERVER['SCRIPT_NAME'])
    && !preg_match('~/\.(?!well-known/)~', $_SERVER['SCRIPT_NAME'])
) {
    return false;
}
$_SERVER['PATH_INFO'] = $_SERVER['SCRIPT_NAME'];
$_SERVER['PHP_SELF'] = '/index.php' . $_SERVER['PATH_INFO'];
$_SERVER['SCRIPT_NAME'] = '/index.php';
$_SERVER['SCRIPT_FILENAME'] = $_SERVER['DOCUMENT_ROOT'] . '/index.php';
chdir($_SERVER['DOCUMENT_ROOT']);
require $_SERVER['SCRIPT_FILENAME'];
