#!/usr/bin/env bash
# Runs every test, then the concurrent packages under the race detector, and lists what was skipped.
set -euo pipefail
cd "$(dirname "$0")/.."

# These import no API server, which would take ten minutes more to build for the detector.
concurrent=(./internal/{access,backlog,build,certs,delivery,gateway,image,intake,logs,mutual,observer,pool,probe,replica,scale,socket,store,trigger,upstream}/...)

go test -json -timeout 30m ./... | go run ./tools/report
if command -v "$(go env CC)" >/dev/null || [[ -n ${CI:-} ]]; then
  CGO_ENABLED=1 go test -json -race "${concurrent[@]}" | go run ./tools/report
else
  echo "Skipped: the race detector, which needs a C compiler."
fi
