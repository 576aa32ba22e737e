#!/usr/bin/env bash
# Writes the cluster's certificates, keys and kubeconfigs.
set -euo pipefail
# shellcheck source=tools/cluster/common.sh
source "$(dirname "$0")/common.sh"

mkdir "$pki"
cd "$pki"

# certificate NAME SUBJECT FLAGS... writes NAME.crt and NAME.key.
certificate() {
  openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out "$1.key"
  openssl req -config /dev/null -x509 -days 365 -key "$1.key" -out "$1.crt" -subj "$2" "${@:3}"
}

authority() {
  certificate "$1" "/CN=rouse-test-$1" -addext basicConstraints=critical,CA:TRUE -addext keyUsage=critical,keyCertSign
}

# leaf AUTHORITY NAME SUBJECT [HOSTS] is good for a client and, given HOSTS, for a server.
leaf() {
  certificate "$2" "$3" -CA "$1.crt" -CAkey "$1.key" \
    -addext "extendedKeyUsage=clientAuth${4:+,serverAuth}" ${4:+-addext "subjectAltName=$4"}
}

# user NAME SUBJECT [HOSTS] also writes NAME.kubeconfig.
user() {
  leaf ca "$@"
  (umask 077 && cat >"$1.kubeconfig") <<END
apiVersion: v1
kind: Config
current-context: test
contexts:
  - name: test
    context: {cluster: test, user: $1}
clusters:
  - name: test
    cluster:
      server: https://${address[node1]}:6443
      certificate-authority-data: $(base64 -w0 ca.crt)
users:
  - name: $1
    user:
      client-certificate-data: $(base64 -w0 "$1.crt")
      client-key-data: $(base64 -w0 "$1.key")
END
}

authority ca
authority front-proxy-ca
openssl ecparam -genkey -name prime256v1 -noout -out service-accounts.key

leaf front-proxy-ca front-proxy /CN=front-proxy
leaf ca apiserver /CN=apiserver \
  "IP:${address[node1]},IP:${service_range%0/*}1,DNS:kubernetes,DNS:kubernetes.default,DNS:kubernetes.default.svc,DNS:kubernetes.default.svc.cluster.local"
leaf ca registry /CN=registry "IP:${address[node1]}"
leaf ca metrics /CN=metrics DNS:metrics.kube-system.svc

user admin /CN=admin/O=system:masters
user coredns /CN=coredns
for component in kube-controller-manager kube-scheduler kube-proxy; do user "$component" "/CN=system:$component"; done
for node in "${nodes[@]}"; do user "$node" "/CN=system:node:$node/O=system:nodes" "IP:${address[$node]},DNS:$node"; done
