#!/usr/bin/env bash
# Runs in control: links the two nodes by a cable, and routes between their Pods.
set -euo pipefail
# shellcheck source=tools/cluster/common.sh
source "$(dirname "$0")/common.sh"
inside || die "$0 runs only within the cluster"

ip link add eth0 type veth peer name eth0 netns "$(<"$state/pid/node2")"

# connect NODE PEER. There is no default route, so whatever is outside fails at once. ClusterIPs
# need a route all the same, since a socket picks one before kube-proxy's rules see the packet.
connect() {
  on "$1" ip -batch - <<END
link set lo up
link set eth0 up
address add ${address[$1]}/24 dev eth0
route add ${pod_range[$2]} via ${address[$2]}
route add $service_range dev eth0
END
  # The second setting brings replies between Pods of one node back through kube-proxy's rules.
  on "$1" tee /proc/sys/net/ipv4/ip_forward /proc/sys/net/bridge/bridge-nf-call-iptables <<<1 >/dev/null
}

connect node1 node2
connect node2 node1
