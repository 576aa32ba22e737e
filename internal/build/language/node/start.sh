#!/bin/sh
export PATH="$PWD/node_modules/.bin:$PATH" npm_config_update_notifier=false
export NODE_PATH="$PWD/node_modules:$PWD/.rouse/defaults/node_modules${NODE_PATH:+:$NODE_PATH}"
[ $# -eq 0 ] || exec "$@"
# shellcheck source=/dev/null # written by check.cjs
. .rouse/program.sh
