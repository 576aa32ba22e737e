#!/usr/bin/env bash
# Starts the platform with its data in .run, deploys the example from its source, and stays until Ctrl-C.
# Arguments go to `rouse up`.
set -euo pipefail
cd "$(dirname "$0")/.."
export KUBECONFIG=$PWD/.run/kubeconfig

# In a process group of its own the server gets each Ctrl-C once, from here, and not from the terminal too.
pipe=$(mktemp -d)/output
mkfifo "$pipe"
set -m
bin/rouse up --data .run "$@" </dev/null >"$pipe" &
server=$!
set +m
exec 3<"$pipe"
rm -r "${pipe%/*}"
stop() { while kill "$server" 2>/dev/null; do wait "$server" || true; done; }
trap stop EXIT
trap 'stop; exit' INT TERM HUP
read -r ready <&3
echo "$ready"

echo "Building the example. The first time, Go also compiles its standard library."
url=$(bin/rouse deploy examples/hello --env TARGET=Rouse | tail -n 1)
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
