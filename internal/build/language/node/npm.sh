#!/bin/sh
# Usage: npm.sh ARGUMENTS. Installs for production, with Kubeless's settings. An .npmrc of the source wins over them.
set -ef
command -v npm >/dev/null || {
  echo "This Node.js has no npm: install it (Debian's package is npm), or bundle node_modules with the source." >&2
  exit 1
}
# shellcheck disable=SC2086 # as for `npm config set`: a key and a value, or any number of key=value
extra() {
  set -- $NPM_CONFIG_EXTRA
  while [ $# -gt 0 ]; do
    case $1 in
    *=*) printf '%s\n' "$1" ;;
    *) printf '%s=%s\n' "$1" "$2" && { [ $# -eq 1 ] || shift; } ;;
    esac
    shift
  done
}
{
  [ -z "$ROUSE_NPM_MIRROR" ] || printf 'registry=%s\n' "$ROUSE_NPM_MIRROR"
  [ -z "$NPM_REGISTRY" ] || printf '%sregistry=%s\n' "${NPM_SCOPE:+@${NPM_SCOPE#@}:}" "$NPM_REGISTRY"
  extra
} >"$HOME/.npmrc"
unset NPM_CONFIG_EXTRA
exec npm install --omit=dev --no-save --no-audit --no-fund --no-update-notifier --cache "$ROUSE_CACHE/npm" "$@"
