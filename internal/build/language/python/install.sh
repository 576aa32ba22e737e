#!/bin/sh
set -e
# An editable install points at a path of the build, so it is made an ordinary one.
editable='^[[:space:]]*(-e|--editable)[[:space:]=]+'
if grep -Eq "$editable" "$KUBELESS_DEPS_FILE"; then
  sed -E "s/$editable//" "$KUBELESS_DEPS_FILE" >.rouse-requirements.txt
  trap 'rm .rouse-requirements.txt' EXIT
  KUBELESS_DEPS_FILE=.rouse-requirements.txt
fi
sh .rouse/pip.sh .rouse/packages --requirement "$KUBELESS_DEPS_FILE"
