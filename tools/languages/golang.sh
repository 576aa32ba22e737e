#!/usr/bin/env bash
# Checks the scripts of Go's runtime: golang.sh install|lint
set -euo pipefail
cd "$(dirname "$0")/../.."
folder=internal/build/language/golang

case ${1:-} in
  install) ;; # The Go that builds Rouse is the toolchain.
  lint)
    # The server is part of this module, so golangci-lint sees it with the rest.
    shellcheck -x "$folder"/*.sh
    ;;
  *)
    echo "Usage: $0 install|lint" >&2
    exit 2
    ;;
esac
