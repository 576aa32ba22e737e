#!/bin/sh
# PHP catches no signal without pcntl, and PID 1 ignores those that it does not catch.
trap 'kill $! 2>/dev/null; exit 0' TERM INT
php -d display_errors=stderr -d log_errors=0 -d memory_limit=-1 .rouse/server.php "$@" &
wait $!
