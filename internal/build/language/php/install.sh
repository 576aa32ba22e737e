#!/bin/sh
if grep '"vendor-dir"' composer.json | grep -qv '"vendor/*"'; then
  echo "rouse: warning: the vendor-dir of composer.json is ignored: require vendor/autoload.php"
fi
exec sh .rouse/composer.sh install --no-dev --no-progress
