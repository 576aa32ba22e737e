#!/bin/sh
# Runs Composer so that what it installs is all under vendor, with no link into the source.
if ! command -v composer >/dev/null; then
  echo "composer is not on the server's PATH: install it, or put vendor into the source and leave out composer.json." >&2
  exit 1
fi
export COMPOSER_HOME="$HOME/.composer" COMPOSER_CACHE_DIR="$ROUSE_CACHE/composer" COMPOSER_VENDOR_DIR=vendor
export COMPOSER_MIRROR_PATH_REPOS=1 COMPOSER_ALLOW_SUPERUSER=1 COMPOSER_NO_AUDIT=1 COMPOSER_FUND=0
export COMPOSER_ROOT_VERSION="${COMPOSER_ROOT_VERSION:-1.0.0}"
mkdir -p "$COMPOSER_HOME"
printf '{"repositories": %s}\n' "${ROUSE_COMPOSER_REPOSITORIES:-[]}" >"$COMPOSER_HOME/config.json"
exec composer --no-interaction --no-ansi "$@"
