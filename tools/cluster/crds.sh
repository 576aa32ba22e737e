#!/usr/bin/env bash
# Links the CRDs of the Gateway API and of cert-manager into .tools/crds, so that the tests check what
# Rouse writes against the real schemas.
set -euo pipefail
crds=$(readlink -f "$(dirname "$0")/../..")/.tools/crds
mkdir -p "$crds"
cd / # outside the module, whose go.sum must not change

link() {
  local dir
  dir=$(go mod download -json "$2" | sed -n 's/^\t"Dir": "\(.*\)",$/\1/p')
  ln -sfn "$dir/$3" "$crds/$1"
}

link gateway-api sigs.k8s.io/gateway-api@v1.5.1 config/crd/standard
link cert-manager github.com/cert-manager/cert-manager@v1.21.3 deploy/crds
