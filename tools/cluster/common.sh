# shellcheck shell=bash disable=SC2034
# Names and functions that all parts of the cluster share.
#
# The cluster has three places, each a set of namespaces that one idle process holds. The place
# "control" runs the control plane and holds the PID namespace of all three. The places "node1" and
# "node2" have their own mounts and cgroups; node1 shares its network with control.

parts=$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")
repo=${parts%/tools/cluster}
tools=$repo/.tools
state=$(readlink -m "${ROUSE_CLUSTER:-${TMPDIR:-/tmp}/rouse-test-cluster}")
pki=$state/pki
export ROUSE_CLUSTER=$state
[[ $PATH == "$tools/bin:"*:/sbin ]] || PATH=$tools/bin:$PATH:/usr/sbin:/sbin

nodes=(node1 node2)
declare -A address=([node1]=10.200.0.1 [node2]=10.200.0.2)
declare -A pod_range=([node1]=10.244.1.0/24 [node2]=10.244.2.0/24)
all_pods_range=10.244.0.0/16
service_range=10.96.0.0/16
pause_image=dev.local/pause:1
cni_plugins=$tools/conda/cnitool/lib/cni

die() {
  echo "cluster: $*" >&2
  exit 1
}

# wait_for WHAT CMD... repeats CMD until it succeeds, and ends the script after three minutes.
wait_for() {
  local deadline=$((SECONDS + 180)) output
  until output=$("${@:2}" 2>&1); do
    ((SECONDS < deadline)) || die "gave up waiting for $1; the logs are in $state/log"$'\n'"$output"
    sleep 0.1
  done
}

# is_init PID tells whether PID is this cluster's first process, and not one that reuses its number.
is_init() { grep -qszxF "CLUSTER_INIT=$state" "/proc/$1/environ"; }

inside() { is_init 1; }

# init_pid prints the number of the cluster's first process as the caller sees it, or fails.
init_pid() {
  local pid=1
  inside || { [[ -s $state/pid/control ]] && pid=$(<"$state/pid/control") && is_init "$pid"; } || return 1
  echo "$pid"
}

# on PLACE CMD... runs CMD in a place.
on() { "$parts/enter.sh" "$@"; }

# daemon NAME CMD... starts CMD in the caller's place, cut off from the caller's terminal, pipes and
# ignored signals. Its number goes to pid/NAME, and its output to log/NAME.log.
daemon() {
  # shellcheck disable=SC2016
  env -i --default-signal -C / PATH="$PATH" HOME="$state" ROUSE_CLUSTER="$state" \
    setsid -f sh -c 'echo $$ >"$0" && exec "$@"' "$state/pid/$1" "${@:2}" </dev/null >>"$state/log/$1.log" 2>&1
}

# load FILE imports a `docker save` archive into all nodes at once.
load() {
  local node imports=() import status=0
  [[ -f $1 ]] || die "$1 is not a file"
  for node in "${nodes[@]}"; do
    on "$node" ctr --namespace k8s.io images import - <"$1" >/dev/null &
    imports+=($!)
  done
  for import in "${imports[@]}"; do wait "$import" || status=1; done
  return "$status"
}
