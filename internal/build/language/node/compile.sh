#!/bin/sh
# Without one, Node.js would take the kind of module from a package.json in some folder above.
[ -s package.json ] || echo '{}' >package.json
exec node .rouse/check.cjs
