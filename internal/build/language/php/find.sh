#!/bin/sh
command -v php >/dev/null || { echo "php is not on PATH" >&2; exit 1; }
exec php -d display_errors=stderr -- "$(command -v php)" "$(command -v composer)" <<'PHP'
<?php
if (PHP_VERSION_ID < 80100) {
    fwrite(STDERR, 'PHP ' . PHP_VERSION . ' is too old: 8.1 or later is needed');
    exit(1);
}
[, $php, $composer] = $argv;
printf("version %d.%d.%d\n", PHP_MAJOR_VERSION, PHP_MINOR_VERSION, PHP_RELEASE_VERSION);
// Debian's program has the version in its name, and a version manager's shim has not the real one's path.
echo 'program ', basename(PHP_BINARY) === 'php' ? PHP_BINARY : $php, "\n";
echo "build-program $composer\n";

$settings = array_filter([php_ini_loaded_file(), ...array_map('trim', explode(',', (string) php_ini_scanned_files()))]);
$paths = [PHP_BINARY, trim(ini_get('extension_dir')), ...$settings, ...explode(PATH_SEPARATOR, get_include_path())];
// A prefix of PHP's own, such as conda's, also holds the shared libraries and OpenSSL's settings.
$prefix = dirname(PHP_BINARY, 2);
if (!in_array($prefix, ['/', '/usr', '/usr/local', getenv('HOME')], true)) {
    array_push($paths, "$prefix/lib", "$prefix/ssl");
}
foreach (preg_grep('~^/~', $paths) as $path) {
    echo "mount $path\n";
}
foreach (array_intersect_key(getenv(), ['PHPRC' => 1, 'PHP_INI_SCAN_DIR' => 1]) as $name => $value) {
    echo "env $name=$value\n";
}

// Composer has no variable for a mirror, so composer.sh puts this back into a file.
$home = getenv('HOME');
foreach (getenv('COMPOSER_HOME') ? [getenv('COMPOSER_HOME')] : ["$home/.config/composer", "$home/.composer"] as $folder) {
    $config = is_readable("$folder/config.json") ? json_decode(file_get_contents("$folder/config.json")) : null;
    if (isset($config->repositories)) {
        echo 'build-env ROUSE_COMPOSER_REPOSITORIES=', json_encode($config->repositories), "\n";
        break;
    }
}
PHP
