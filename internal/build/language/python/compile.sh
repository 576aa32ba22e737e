#!/bin/sh
set -e
if [ -z "$FUNC_HANDLER" ]; then
  # Procfiles say "python", which many toolchains do not have.
  mkdir .rouse/bin
  printf '#!/bin/sh\nexec python3 "$@"\n' >.rouse/bin/python
  chmod 755 .rouse/bin/python
fi
exec python3 -I -S .rouse/check.py
