# shellcheck shell=sh
PATH=$PWD/bin:$PATH
[ $# -gt 0 ] || set -- .rouse/function
exec "$@"
