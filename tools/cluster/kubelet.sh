#!/usr/bin/env bash
# kubelet.sh NODE runs in that node: starts its kubelet and kube-proxy.
set -euo pipefail
# shellcheck source=tools/cluster/common.sh
source "$(dirname "$0")/common.sh"
inside || die "$0 runs only within the cluster"

node=$1
config=$state/config/$node

cat >"$config/kubelet.yaml" <<END
kind: KubeletConfiguration
apiVersion: kubelet.config.k8s.io/v1beta1
tlsCertFile: $pki/$node.crt
tlsPrivateKeyFile: $pki/$node.key
authentication:
  x509:
    clientCAFile: $pki/ca.crt
clusterDNS: [${address[node1]}]
clusterDomain: cluster.local
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
volumePluginDir: /var/lib/kubelet/flex-volumes

# Take the host as it is.
failCgroupV1: false
failSwapOn: false
maxOpenFiles: $(ulimit -Hn)
oomScoreAdj: 0
# A full disk must cost neither Pods nor loaded images, which no registry holds.
evictionHard:
  memory.available: 100Mi
imageGCHighThresholdPercent: 100

maxPods: 250
# How soon mounted files follow their Secret or ConfigMap.
syncFrequency: 5s
kubeAPIQPS: 500
kubeAPIBurst: 1000
eventRecordQPS: 500
eventBurst: 1000
registryPullQPS: 0
serializeImagePulls: false
# An idle node writes nothing but its lease.
nodeStatusReportFrequency: 24h
END

cat >"$config/kube-proxy.yaml" <<END
kind: KubeProxyConfiguration
apiVersion: kubeproxy.config.k8s.io/v1alpha1
clientConnection:
  kubeconfig: $pki/kube-proxy.kubeconfig
bindAddress: ${address[$node]}
clusterCIDR: $all_pods_range
mode: iptables
iptables:
  minSyncPeriod: 100ms
oomScoreAdj: 0
# The size of the table is the host's to set.
conntrack:
  maxPerCore: 0
END

daemon "kubelet-$node" kubelet --config="$config/kubelet.yaml" --kubeconfig="$pki/$node.kubeconfig" \
  --node-ip="${address[$node]}" --housekeeping-interval=30s
wait_for "$node to register" kubectl get node "$node"
daemon "kube-proxy-$node" kube-proxy --config="$config/kube-proxy.yaml"
