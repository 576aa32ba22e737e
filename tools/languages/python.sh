#!/usr/bin/env bash
# Usage: python.sh install|lint. The tests also get the oldest Python that the runtime supports, with
# the libraries that Kubeless's names have by default.
set -euo pipefail
cd "$(dirname "$0")/../.."
conda=$PWD/.tools/conda

create() {
  local prefix=$conda/$1 program=$2
  shift 2
  [[ -x $prefix/bin/$program ]] || micromamba create -y -q -p "$prefix" --override-channels -c conda-forge "$@" >/dev/null ||
    echo "Cannot fetch $*: install micromamba." >&2
}

case ${1-} in
install)
  create python python3 python=3.9 pip bottle prometheus_client cherrypy
  create python-lint mypy ruff mypy
  mkdir -p .tools/bin
  python3 -c 'import pip' 2>/dev/null || [[ ! -x $conda/python/bin/python3 ]] || ln -sf ../conda/python/bin/python3 .tools/bin/python3
  ;;
lint)
  cd internal/build/language/python
  style=(--no-cache --isolated --line-length 140 --target-version py39)
  "$conda/python-lint/bin/ruff" check --quiet "${style[@]}" --select E,F,W,I,B,UP,C4,RET,PIE,RUF .
  "$conda/python-lint/bin/ruff" format --diff --quiet "${style[@]}" .
  "$conda/python-lint/bin/mypy" --strict --no-error-summary --explicit-package-bases --cache-dir "$conda/python-lint/cache" .
  ;;
*)
  echo "Usage: $0 install|lint" >&2
  exit 2
  ;;
esac
