# shellcheck shell=bash disable=SC2154
# The cluster's cgroups, on v1 and v2. Each place has a cgroup as the root of its cgroup namespace,
# and keeps its own processes in the child "system": on v2, a cgroup with children may hold none.

cgroup_v2() { [[ -e /sys/fs/cgroup/cgroup.controllers ]]; }

# v1_hierarchies prints the controllers of each v1 hierarchy, and the caller's cgroup in it.
v1_hierarchies() { awk -F: '$2 != "" { print $2, $3 }' /proc/self/cgroup; }

# cgroup_roots sets the array roots to the top of each hierarchy that the caller sees.
cgroup_roots() {
  local controllers
  roots=()
  if cgroup_v2; then
    roots=(/sys/fs/cgroup)
  else
    while IFS=: read -r _ controllers _; do
      [[ -z $controllers ]] || roots+=("/sys/fs/cgroup/${controllers#name=}")
    done </proc/self/cgroup
  fi
}

# v2_parent prints the closest cgroup above the caller that hands down what a kubelet needs.
v2_parent() {
  local dir
  dir=/sys/fs/cgroup$(sed -n 's/^0:://p' /proc/self/cgroup)
  dir=${dir%/}
  until [[ $(grep -owE 'cpu|memory|pids' "$dir/cgroup.subtree_control" | wc -l) == 3 ]]; do
    [[ $dir != /sys/fs/cgroup ]] || die "$dir/cgroup.subtree_control must list cpu, memory and pids"
    dir=${dir%/*}
  done
  echo "$dir"
}

# create_cgroups makes the cluster's cgroups within the caller's limits, and lists them in the state.
create_cgroups() {
  local name parents controllers path parent
  name=rouse-cluster-$(sha256sum <<<"$state" | cut -c1-12)
  if cgroup_v2; then
    parents=$(v2_parent)
  else
    parents=$(v1_hierarchies | while read -r controllers path; do echo "/sys/fs/cgroup/${controllers#name=}${path%/}"; done)
  fi
  while read -r parent; do
    echo "$parent/$name" >>"$state/cgroups"
    mkdir -p "$parent/$name"
    # A v1 cpuset takes no process until it has processors and memory.
    if ! cgroup_v2 && [[ -e $parent/cpuset.cpus ]]; then
      cat "$parent/cpuset.cpus" >"$parent/$name/cpuset.cpus"
      cat "$parent/cpuset.mems" >"$parent/$name/cpuset.mems"
      echo 1 >"$parent/$name/cgroup.clone_children"
    fi
  done <<<"$parents"
}

# join_cgroup CHILD ROOT... moves this shell into CHILD of each ROOT.
join_cgroup() {
  local root
  for root in "${@:2}"; do
    [[ -d $root/$1 ]] || mkdir "$root/$1"
    echo 0 >"$root/$1/cgroup.procs"
  done
}

# mount_cgroups replaces /sys with one that shows the caller's new network and cgroup namespaces.
mount_cgroups() {
  local hierarchies='' controllers dir controller
  cgroup_v2 || hierarchies=$(v1_hierarchies)
  umount --lazy /sys
  mount -t sysfs sysfs /sys
  if [[ -z $hierarchies ]]; then
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    join_cgroup system /sys/fs/cgroup
    read -r controllers </sys/fs/cgroup/cgroup.controllers
    echo "+${controllers// / +}" >/sys/fs/cgroup/cgroup.subtree_control
    return
  fi
  mount -t tmpfs -o mode=755 tmpfs /sys/fs/cgroup
  while read -r controllers _; do
    dir=/sys/fs/cgroup/${controllers#name=}
    mount -t cgroup -o "X-mount.mkdir,$controllers" cgroup "$dir"
    [[ $controllers != *,* ]] || for controller in ${controllers//,/ }; do ln -s "$dir" "/sys/fs/cgroup/$controller"; done
    join_cgroup system "$dir"
  done <<<"$hierarchies"
}

# remove_cgroups fails for as long as a process is left in them.
remove_cgroups() {
  local dir
  [[ -e $state/cgroups ]] || return 0
  while read -r dir; do
    [[ ! -d $dir ]] || find "$dir" -type d -delete || return 1
  done <"$state/cgroups"
  rm "$state/cgroups"
}
