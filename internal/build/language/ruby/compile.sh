#!/bin/sh
set -e
if [ -n "$FUNC_HANDLER" ]; then
  exec ruby -EUTF-8 .rouse/check.rb "$MOD_NAME.rb" "$FUNC_HANDLER"
fi
[ -f Procfile ] && exec ruby -EUTF-8 .rouse/check.rb
for file in main.rb app.rb; do
  [ -f $file ] && exec ruby -EUTF-8 .rouse/check.rb $file
done
echo "There is nothing to run: give a handler, or add main.rb, app.rb or a Procfile." >&2
exit 1
