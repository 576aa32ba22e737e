#!/bin/sh
export PATH="$PWD/vendor/bin:$PATH"
[ $# -gt 0 ] && exec "$@"
[ -f public/index.php ] && exec sh .rouse/serve.sh -t public "$PWD/.rouse/public.php"
# As a router, the file gets every request, and the rest of the source is not served.
[ -f index.php ] && exec sh .rouse/serve.sh index.php
exec sh .rouse/serve.sh main.php
