#!/bin/sh
set -e
. .rouse/env.sh
if [ -f .bundle/config ]; then
  # The project's mirrors and credentials count, but not where it puts gems.
  mkdir -p "$BUNDLE_APP_CONFIG"
  sed -E '/^BUNDLE_(PATH|DEPLOYMENT|BIN)/d' .bundle/config >"$BUNDLE_APP_CONFIG/config"
fi
exec sh .rouse/bundle.sh
