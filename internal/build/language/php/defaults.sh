#!/bin/sh
# Leaves .rouse/defaults/autoload.php, which loads the packages that could be had.
set -e
mkdir -p .rouse/defaults
cd .rouse/defaults
echo '<?php' >autoload.php
for package; do
  shift
  # Debian's Slim 3 is on the include path. Slim 4 has no Http/Request.php.
  if [ "${package%%:*}" = slim/slim ] &&
    php -r 'exit((int) !(stream_resolve_include_path("Slim/autoload.php") && stream_resolve_include_path("Slim/Http/Request.php")));'; then
    echo "require_once 'Slim/autoload.php';" >>autoload.php
  else
    set -- "$@" "$package"
  fi
done
[ $# -gt 0 ] || exit 0

# The function's own autoloader stays ahead of this one.
echo '{"config": {"prepend-autoloader": false, "platform-check": false, "autoloader-suffix": "RouseDefaults"}}' >composer.json
if sh ../composer.sh require --no-progress --ignore-platform-req='ext-*' "$@"; then
  echo "require_once __DIR__ . '/vendor/autoload.php';" >>autoload.php
else
  echo "rouse: warning: $* cannot be installed, so extensions->request and ->response will fail: install it on the machine, or set a mirror for Composer"
fi
