#!/usr/bin/env bash
# Runs in control: starts etcd, the API server, the controller manager and the scheduler.
set -euo pipefail
# shellcheck source=tools/cluster/common.sh
source "$(dirname "$0")/common.sh"
inside || die "$0 runs only within the cluster"

# The data does not outlive the cluster, and waiting for a busy disk would only blur timings.
daemon etcd etcd --data-dir="$state/data/etcd" --unsafe-no-fsync \
  --listen-client-urls=http://127.0.0.1:2379 --advertise-client-urls=http://127.0.0.1:2379
"$parts/apiserver.sh" start

# As in any cluster, these two exit when they lose their leases, and are started again. A controller
# manager that outlived the API server would act on old caches, and take every node for lost.
again=(sh -c 'while :; do "$@"; sleep 1; done' again)
flags=(--secure-port=0 --kube-api-qps=500 --kube-api-burst=1000)
daemon kube-scheduler "${again[@]}" kube-scheduler "${flags[@]}" --kubeconfig="$pki/kube-scheduler.kubeconfig"
daemon kube-controller-manager "${again[@]}" kube-controller-manager "${flags[@]}" --kubeconfig="$pki/kube-controller-manager.kubeconfig" \
  --use-service-account-credentials --service-account-private-key-file="$pki/service-accounts.key" \
  --root-ca-file="$pki/ca.crt" --flex-volume-plugin-dir="$state/data/flex-volumes"
