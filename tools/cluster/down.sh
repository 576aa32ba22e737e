#!/usr/bin/env bash
# Ends the cluster. With its first process the kernel ends all others, and with them the mounts,
# links and firewall rules.
set -euo pipefail
# shellcheck source=tools/cluster/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=tools/cluster/cgroups.sh
source "$parts/cgroups.sh"

! inside || die "down cannot run within the cluster"
[[ -e $state/.rouse-cluster && -O $state ]] || exit 0
if init=$(init_pid); then kill -KILL "$init"; fi
wait_for "the cluster's processes to end" remove_cgroups
rm -rf "${state:?}"/{config,data,kubectl-cache,pid,pki}
