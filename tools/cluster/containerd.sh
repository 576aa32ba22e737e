#!/usr/bin/env bash
# containerd.sh NODE runs in that node: starts its container runtime.
set -euo pipefail
# shellcheck source=tools/cluster/common.sh
source "$(dirname "$0")/common.sh"
inside || die "$0 runs only within the cluster"

node=$1
config=$state/config/$node
mkdir -p "$config/cni"

# containerd 1.6 ignores a file with no host table.
for url in "http://${address[node1]}:5000" "https://${address[node1]}:5443"; do
  install -D -m 644 /dev/stdin "$config/registries/${url#*//}/hosts.toml" <<END
server = "$url"
ca = "$pki/ca.crt"
[host]
END
done

cat >"$config/cni/pods.conflist" <<END
{
  "name": "pods",
  "cniVersion": "1.0.0",
  "plugins": [{
    "type": "bridge",
    "bridge": "pods",
    "isDefaultGateway": true,
    "hairpinMode": true,
    "ipam": {"type": "host-local", "subnet": "${pod_range[$node]}"}
  }]
}
END

cat >"$config/containerd.toml" <<END
version = 2
# The first would make a folder in the host's /opt.
disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.tracing.processor.v1.otlp", "io.containerd.internal.v1.tracing"]

[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "$pause_image"
# A profile would be loaded into the host's kernel.
disable_apparmor = true
# Root in a sandbox may lack the capability to lower a score.
restrict_oom_score_adj = true
cni = {bin_dir = "$cni_plugins", conf_dir = "$config/cni"}
registry = {config_path = "$config/registries"}
END

daemon "containerd-$node" containerd --config "$config/containerd.toml"
wait_for "containerd on $node" ctr --connect-timeout 1s version
