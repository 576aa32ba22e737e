#!/usr/bin/env bash
# Runs in control: starts cluster DNS. It answers from its watches, with no cache, so a new Service
# resolves at once and the known ones outlast a stop of the API server.
set -euo pipefail
# shellcheck source=tools/cluster/common.sh
source "$(dirname "$0")/common.sh"
inside || die "$0 runs only within the cluster"

kubectl apply -f - >/dev/null <<END
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: coredns}
rules:
  - {apiGroups: [""], resources: [namespaces, services, endpoints], verbs: [list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: coredns}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: coredns}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: coredns}]
END

cat >"$state/config/Corefile" <<END
cluster.local in-addr.arpa {
  bind ${address[node1]}
  errors
  kubernetes {
    kubeconfig $pki/coredns.kubeconfig test
    pods insecure
    ttl 0
  }
}
. {
  bind ${address[node1]}
  template ANY ANY {
    rcode NXDOMAIN
  }
}
END
daemon coredns coredns -conf "$state/config/Corefile"
