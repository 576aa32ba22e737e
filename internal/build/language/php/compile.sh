#!/bin/sh
set -e
if [ -n "$FUNC_HANDLER" ]; then
  set -- "$MOD_NAME.php" "$FUNC_HANDLER"
elif [ ! -f Procfile ]; then
  for file in main.php index.php public/index.php; do
    [ ! -f $file ] || set -- $file
  done
  if [ $# = 0 ]; then
    echo "There is nothing to run: give a handler, or add public/index.php, index.php, main.php or a Procfile." >&2
    exit 1
  fi
fi
php -d display_errors=stderr -d log_errors=0 .rouse/check.php "$@"

# A class map lists the function's own classes, so a kept one may be out of date. Its files are
# shared with other builds, and must be replaced and not written to.
if [ -f vendor/composer/installed.json ] && grep -qs '"classmap' composer.json && command -v composer >/dev/null; then
  cp -R vendor/composer vendor/composer.new
  rm -rf vendor/composer vendor/autoload.php
  mv vendor/composer.new vendor/composer
  sh .rouse/composer.sh dump-autoload --no-dev --quiet
fi
