#!/bin/sh
# Usage: pip.sh FOLDER ARGUMENTS. Installs into a folder, whatever the toolchain already has.
python3 -I -c 'import pip' 2>/dev/null || {
  echo "This Python has no pip: install it (Debian's package is python3-pip), or bundle the libraries with the source." >&2
  exit 1
}
export PIP_CACHE_DIR="$ROUSE_CACHE/pip" PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_NO_INPUT=1 PIP_PROGRESS_BAR=off PIP_ROOT_USER_ACTION=ignore
# Without -I, a file of the user's could stand in for a module that pip imports.
exec python3 -I -m pip install --no-warn-conflicts --target "$@"
