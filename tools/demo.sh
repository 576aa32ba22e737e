#!/usr/bin/env bash
# Starts the platform with its data in .run, deploys the example, and stays until Ctrl-C.
# Arguments go to `rouse up`.
set -euo pipefail
cd "$(dirname "$0")/.."
export KUBECONFIG=$PWD/.run/kubeconfig

# In a session of its own the server gets each Ctrl-C once, from here, and not from the terminal too.
exec 3< <(exec setsid bin/rouse up --data .run "$@")
server=$!
stop() { while kill "$server" 2>/dev/null; do wait "$server" || true; done; }
trap stop EXIT
trap 'stop; exit' INT TERM HUP
read -r ready <&3
echo "$ready"

bin/rouse image load bin/hello.tar >/dev/null
url=$(bin/rouse apply -f examples/hello/service.yaml | grep -o 'http://[^ ]*')
gateway=$(grep -o 'gateway [^,]*' <<<"$ready")
host=${url#http://}
cat <<TEXT

The example answers at $url
With no need for DNS:

  curl -H 'Host: ${host%:*}' ${gateway#gateway }

From another terminal, try:

  ${SUDO_USER:+sudo }bin/rouse --kubeconfig .run/kubeconfig list

Ctrl-C stops everything.
TEXT
wait "$server"
