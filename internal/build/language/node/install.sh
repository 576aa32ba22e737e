#!/bin/sh
set -e
mkdir .rouse/made
sh .rouse/npm.sh --prefix .
exec node .rouse/made.cjs save
