# shellcheck shell=sh
# shellcheck source-path=SCRIPTDIR source=classpath.sh
. .rouse/classpath.sh
[ $# -gt 0 ] || set -- java @.rouse/java.options @.rouse/main.options
exec "$@"
