#!/usr/bin/env bash
# A real two-node Kubernetes cluster for tests, in namespaces with no link to the outside. Needs root.
# Its state and logs are in $ROUSE_CLUSTER; clusters with different folders run side by side.
set -euo pipefail
# shellcheck source=tools/cluster/common.sh
source "$(dirname "$(readlink -f "$0")")/cluster/common.sh"

usage() {
  cat >&2 <<END
usage: $0 VERB
  up                start an empty cluster
  down              end it, and keep only its logs
  exec CMD...       run CMD on node1, with the administrator's KUBECONFIG
  run CMD...        up, exec and down, with the exit status of CMD
  load FILE         import a \`docker save\` archive into both nodes
  stop apiserver    kill kube-apiserver
  start apiserver   start it again, and wait until it is ready
END
  exit 2
}

((EUID == 0)) || die "the cluster needs root"
case $#:${1:-}:${2:-} in
  1:up: | 1:down:) exec "$parts/$1.sh" ;;
  1:*) usage ;;
  *:exec:*) exec "$parts/enter.sh" node1 "${@:2}" ;;
  *:run:*)
    "$parts/up.sh"
    trap '"$parts/down.sh"' EXIT
    "$parts/enter.sh" node1 "${@:2}"
    ;;
  2:load:*) load "$2" ;;
  2:stop:apiserver | 2:start:apiserver) on control "$parts/apiserver.sh" "$1" ;;
  *) usage ;;
esac
