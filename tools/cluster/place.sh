#!/usr/bin/env bash
# place.sh PLACE makes the namespaces of a place and then holds them. The nodes are made from control.
# Each stage needs the namespaces that the one before it made, so the script runs itself again.
set -euo pipefail
# shellcheck source=tools/cluster/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=tools/cluster/cgroups.sh
source "$parts/cgroups.sh"

place=$1

# cover FILE TEXT gives this mount namespace its own FILE.
cover() {
  local copy target
  copy=$(mktemp /run/cover.XXXXXX) target=$(readlink -m "$1")
  echo "$2" >"$copy"
  chmod 644 "$copy"
  # systemd's resolv.conf is a link into /run, which is empty here.
  [[ $target != /run/* ]] || install -D /dev/null "$target"
  mount --bind "$copy" "$target"
}

hold() {
  echo "$place" >/proc/sys/kernel/hostname
  touch "$state/pid/$place.ready"
  exec catatonit -P
}

private_files() {
  mount -t tmpfs -o mode=755 tmpfs /run
  cover /etc/resolv.conf "nameserver ${address[node1]}"
  cover /etc/hosts "127.0.0.1 localhost"$'\n'"$(for node in "${nodes[@]}"; do echo "${address[$node]} $node"; done)"
}

case $place:${2:-} in
  control:)
    mapfile -t roots <"$state/cgroups"
    join_cgroup . "${roots[@]}"
    exec unshare --mount --net --uts --cgroup "$0" control isolated
    ;;
  control:isolated)
    mount_cgroups
    CLUSTER_INIT=$state exec unshare --pid --fork --kill-child "$0" control init
    ;;
  control:init)
    # Until /proc is replaced, it gives this process the number that it has outside.
    cd -P /proc/self
    echo "${PWD##*/}" >"$state/pid/control"
    cd /
    mount -t proc proc /proc
    private_files
    hold
    ;;
  node*:)
    cgroup_roots
    join_cgroup "$place" "${roots[@]}"
    namespaces=(--mount --uts --cgroup)
    [[ $place == node1 ]] || namespaces+=(--net)
    exec unshare "${namespaces[@]}" "$0" "$place" isolated
    ;;
  node*:isolated)
    mount_cgroups
    private_files
    mkdir -p "$state/data/$place" "$state/log/$place"
    mount --bind "$state/data/$place" /var/lib
    mount --bind "$state/log/$place" /var/log
    # No namespace covers these settings, and a kubelet writes each one that differs from its wish.
    cover /proc/sys/kernel/keys/root_maxbytes 25000000
    cover /proc/sys/kernel/keys/root_maxkeys 1000000
    cover /proc/sys/kernel/panic 10
    cover /proc/sys/kernel/panic_on_oops 1
    cover /proc/sys/vm/overcommit_memory 1
    cover /proc/sys/vm/panic_on_oom 0
    cover /dev/kmsg ''
    # Volumes need propagation. It cannot reach the host, from which unshare has parted the mounts.
    mount --make-rshared /
    hold
    ;;
esac
