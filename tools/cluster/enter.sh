#!/usr/bin/env bash
# enter.sh PLACE CMD... runs CMD in a place, in the current folder, from outside or from any place.
set -euo pipefail
# shellcheck source=tools/cluster/common.sh
source "$(dirname "$0")/common.sh"
# shellcheck source=tools/cluster/cgroups.sh
source "$parts/cgroups.sh"

# The second half runs in control, which alone sees the cgroups of all places.
if [[ $1 == --from-control ]]; then
  place=$2 folder=$3
  shift 3
  cgroup_roots
  if [[ $place == control ]]; then
    join_cgroup system "${roots[@]}"
    exec env -C "$folder" -- "$@"
  fi
  join_cgroup "$place/system" "${roots[@]}"
  exec nsenter --target "$(<"$state/pid/$place")" --mount --net --uts --cgroup env -C "$folder" -- "$@"
fi

init=$(init_pid) || die "no cluster runs in $state"
namespaces=(--mount --net --uts --cgroup)
if ! inside; then
  namespaces+=(--pid)
  mapfile -t roots <"$state/cgroups"
  join_cgroup system "${roots[@]}"
fi

# Proxies and certificate settings are for the outside, so only known variables pass.
variables=(PATH="$PATH" KUBECONFIG="$pki/admin.kubeconfig" KUBECACHEDIR="$state/kubectl-cache")
for name in $(compgen -e); do
  case $name in
    ROUSE_* | CI | CI_* | HOME | TERM | LANG | TMPDIR | CGO_ENABLED) variables+=("$name=${!name}") ;;
  esac
done
exec env -i "${variables[@]}" nsenter --target "$init" "${namespaces[@]}" "$parts/enter.sh" --from-control "$1" "$PWD" "${@:2}"
