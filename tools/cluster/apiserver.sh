#!/usr/bin/env bash
# apiserver.sh start|stop runs in control. Either does nothing where there is nothing to do.
set -euo pipefail
# shellcheck source=tools/cluster/common.sh
source "$(dirname "$0")/common.sh"
inside || die "$0 runs only within the cluster"

pid_file=$state/pid/kube-apiserver

running() { [[ -s $pid_file ]] && grep -qsx kube-apiserver "/proc/$(<"$pid_file")/comm"; }
gone() { ! running; }

# SIGTERM would leave it serving its open watches for up to a minute.
stop() {
  gone || kill -KILL "$(<"$pid_file")"
  wait_for "the API server to end" gone
  rm -f "$pid_file"
}

start() {
  running || daemon kube-apiserver kube-apiserver \
    --advertise-address="${address[node1]}" \
    --etcd-servers=http://127.0.0.1:2379 \
    --service-cluster-ip-range="$service_range" \
    --tls-cert-file="$pki/apiserver.crt" --tls-private-key-file="$pki/apiserver.key" \
    --client-ca-file="$pki/ca.crt" \
    --authorization-mode=Node,RBAC --enable-admission-plugins=NodeRestriction,PodSecurity --allow-privileged \
    --service-account-issuer=https://kubernetes.default.svc.cluster.local \
    --service-account-signing-key-file="$pki/service-accounts.key" --service-account-key-file="$pki/service-accounts.key" \
    --kubelet-certificate-authority="$pki/ca.crt" --kubelet-preferred-address-types=InternalIP \
    --kubelet-client-certificate="$pki/admin.crt" --kubelet-client-key="$pki/admin.key" \
    --proxy-client-cert-file="$pki/front-proxy.crt" --proxy-client-key-file="$pki/front-proxy.key" \
    --requestheader-client-ca-file="$pki/front-proxy-ca.crt" --requestheader-allowed-names=front-proxy \
    --requestheader-username-headers=X-Remote-User --requestheader-group-headers=X-Remote-Group \
    --requestheader-extra-headers-prefix=X-Remote-Extra-
  wait_for "the API server" kubectl get --raw /readyz --request-timeout 5s
}

"$1"
