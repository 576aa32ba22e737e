#!/bin/sh
[ ! -d .rouse/made ] || [ -z "$(ls -A .rouse/made)" ] || node .rouse/made.cjs restore || exit
# Without one, Node.js would take the kind of module from a package.json in some folder above.
[ -s package.json ] || echo '{}' >package.json
exec node .rouse/check.cjs
