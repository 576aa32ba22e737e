#!/bin/sh
set -e
if [ ! -s "$KUBELESS_DEPS_FILE" ] && grep -Eqs '^(dependencies *=|\[tool\.poetry\.dependencies|\[packages)' pyproject.toml Pipfile; then
  echo "rouse: warning: only requirements.txt is installed from, not pyproject.toml or a Pipfile; list the dependencies there"
fi
if [ -z "$FUNC_HANDLER" ]; then
  # Procfiles say "python", which many toolchains do not have.
  mkdir .rouse/bin
  printf '#!/bin/sh\nexec python3 "$@"\n' >.rouse/bin/python
  chmod 755 .rouse/bin/python
fi
exec python3 -I -S .rouse/check.py
