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

# With no lease to lose, these two outlive a stop of the API server.
flags=(--leader-elect=false --secure-port=0 --kube-api-qps=500 --kube-api-burst=1000)
daemon kube-scheduler kube-scheduler "${flags[@]}" --kubeconfig="$pki/kube-scheduler.kubeconfig"
daemon kube-controller-manager kube-controller-manager "${flags[@]}" --kubeconfig="$pki/kube-controller-manager.kubeconfig" \
  --use-service-account-credentials --service-account-private-key-file="$pki/service-accounts.key" \
  --root-ca-file="$pki/ca.crt" --flex-volume-plugin-dir="$state/data/flex-volumes"
