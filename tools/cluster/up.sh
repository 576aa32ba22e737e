#!/usr/bin/env bash
# Starts an empty cluster and returns when Pods can run. A failed start leaves only its logs.
set -euo pipefail
# shellcheck source=tools/cluster/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=tools/cluster/cgroups.sh
source "$parts/cgroups.sh"

fetch_tools() {
  local needed tool
  mapfile -t needed <"$parts/tools.txt"
  "$repo/tools/fetch.sh" "${needed[@]}"
  for tool in "${needed[@]}" go openssl nsenter unshare; do
    command -v "$tool" >/dev/null || die "$tool is missing"
  done
  [[ -d $cni_plugins ]] || die "the CNI plugins are missing: install micromamba"
}

claim_folder() {
  ! init_pid >/dev/null || die "a cluster already runs in $state"
  case $state/ in /run/* | /var/lib/* | /var/log/*) die "the nodes cannot see $state: set ROUSE_CLUSTER to another folder" ;; esac
  mkdir -p "$state"
  [[ -O $state ]] || die "$state belongs to another user"
  [[ -e $state/.rouse-cluster || -z $(ls -A "$state") ]] || die "$state holds files that are not a cluster's"
  "$parts/down.sh"
  rm -rf "${state:?}/log"
  touch "$state/.rouse-cluster"
  mkdir "$state"/{config,data,log,pid}
}

make_places() {
  local node
  create_cgroups
  daemon init "$parts/place.sh" control
  wait_for "the namespaces" test -e "$state/pid/control.ready"
  for node in "${nodes[@]}"; do
    # shellcheck disable=SC2016
    on control bash -c 'source "$0/common.sh" && daemon "$1" "$0/place.sh" "$1"' "$parts" "$node"
    wait_for "the namespaces of $node" test -e "$state/pid/$node.ready"
  done
  on control "$parts/network.sh"
}

load_pause_image() {
  install -D "$(command -v catatonit)" "$state/data/pause/pause"
  "$parts/archive.sh" "$pause_image" "$state/data/pause" '{"Entrypoint": ["/pause", "-P"], "User": "65535"}' >"$state/data/pause.tar"
  load "$state/data/pause.tar"
}

untainted() {
  local taints
  taints=$(on control kubectl get nodes -o 'jsonpath={.items[*].spec.taints}') && echo "$taints" && [[ -z $taints ]]
}

wait_until_usable() {
  local node
  wait_for "the nodes" untainted
  # No Pod starts without these two.
  wait_for "the controller manager" on control kubectl get serviceaccount/default configmap/kube-root-ca.crt
  for node in "${nodes[@]}"; do
    wait_for "DNS and Services on $node" on "$node" timeout 1 bash -c ': </dev/tcp/kubernetes.default.svc.cluster.local/443'
  done
}

umask 022
cd /
fetch_tools
claim_folder
trap '"$parts/down.sh"' EXIT
CGO_ENABLED=0 go build -C "$repo" -buildvcs=false -o "$state/data/metrics" ./test/metrics
"$parts/pki.sh"
make_places
for node in "${nodes[@]}"; do on "$node" "$parts/containerd.sh" "$node"; done
load_pause_image
on control "$parts/control-plane.sh"
for node in "${nodes[@]}"; do on "$node" "$parts/kubelet.sh" "$node"; done
on control "$parts/dns.sh"
on control "$parts/storage.sh"
on control "$parts/metrics.sh"
wait_until_usable
trap - EXIT
echo "cluster: up in $SECONDS s, in $state" >&2
