#!/bin/busybox sh
# shellcheck shell=sh
# The guest's first process. It runs the script that the kernel's command line names, on the host's root.
set -e
/bin/busybox --install -s /bin
mount -t proc proc /proc
xargs modprobe -a </modules
mount -t 9p -o ro,trans=virtio,version=9p2000.L,msize=512000,cache=loose host /host

mount -t proc proc /host/proc
mount -t sysfs sysfs /host/sys
mount -t cgroup2 cgroup2 /host/sys/fs/cgroup
mount -t devtmpfs dev /host/dev
ln -s /proc/self/fd /host/dev/fd
mount -t tmpfs -o mode=755 run /host/run
mkdir /host/run/disk
mount -t ext4 /host/dev/vda /host/run/disk
chmod 1777 /host/run/disk
cp /bin/busybox /host/run/
hostname guest
stty -onlcr
echo "Linux $(uname -r), with cgroup v2: $(cat /host/sys/fs/cgroup/cgroup.controllers)"

# Not chroot, in which runc could not change its containers' roots.
export TMPDIR=/run/disk HOME=/run/disk
# shellcheck disable=SC2016
exec switch_root /host /bin/sh -c 'bash "$0"; echo $? >/dev/ttyS1; /run/busybox poweroff -f' "$1"
