#!/bin/sh
missing=$(python3 -I -c 'import importlib.util, sys; print(*(name for name in sys.argv[1:] if not importlib.util.find_spec(name)))' "$@")
# shellcheck disable=SC2086 # a list of names
[ -z "$missing" ] || sh .rouse/pip.sh .rouse/defaults --quiet --retries 0 --timeout 5 $missing ||
  echo "rouse: warning: these default dependencies could not be installed: $missing; a handler that imports one needs it in requirements.txt"
