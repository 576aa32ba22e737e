#!/usr/bin/env bash
# Runs in control, which sees the cgroups of both nodes: starts test/metrics as the metrics API.
set -euo pipefail
# shellcheck source=tools/cluster/common.sh
source "$(dirname "$0")/common.sh"
inside || die "$0 runs only within the cluster"

port=4443
daemon metrics "$state/data/metrics" -listen "${address[node1]}:$port" -api-server "https://${address[node1]}:6443" -pki "$pki"

kubectl apply -f - >/dev/null <<END
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: metrics}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: view}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: metrics}]
---
apiVersion: v1
kind: Service
metadata: {name: metrics, namespace: kube-system}
spec: {type: ExternalName, externalName: node1}
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1beta1.metrics.k8s.io}
spec:
  group: metrics.k8s.io
  version: v1beta1
  groupPriorityMinimum: 100
  versionPriority: 100
  service: {name: metrics, namespace: kube-system, port: $port}
  caBundle: $(base64 -w0 "$pki/ca.crt")
END
wait_for "the metrics API" kubectl get pods.metrics.k8s.io
