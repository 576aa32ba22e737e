#!/usr/bin/env bash
# Runs a shell command as root in Debian's kernel, with cgroup v2 alone, and exits as it did.
#
#   tools/vm/run.sh FOLDER COMMAND
#
# The processor is emulated, and there is no network device. The guest has this machine's files read-only,
# its PATH and its working folder. It writes only to a disk that is thrown away, which starts as a copy of
# FOLDER and is its $TMPDIR.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
guest=$(realpath "$here/../../.tools")/vm

if [[ $(uname -m) != x86_64 ]] || ! hash qemu-system-x86_64 mke2fs apt-get; then
  echo "The virtual machine needs Debian on x86-64, and \`apt install qemu-system-x86 e2fsprogs\`." >&2
  exit 1
fi
[[ $guest/initrd -nt $here/init.sh && $guest/initrd -nt $here/pack.sh ]] || "$here/pack.sh" "$guest"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mke2fs -q -t ext4 -O ^has_journal -d "$1" "$work/disk" 16G >/dev/null
printf 'export PATH=%q CI=%q\ncd %q || exit\n%s\n' "$PATH" "${CI:-}" "$PWD" "$2" >"$work/command"

# Its second serial port carries the command's exit status.
qemu-system-x86_64 -accel tcg -smp 1 -m 3G -nodefaults -nic none -display none -no-reboot \
  -serial stdio -serial "file:$work/status" -device virtio-rng-pci \
  -drive "file=$work/disk,format=raw,if=virtio,cache=unsafe" \
  -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap \
  -kernel "$guest/kernel" -initrd "$guest/initrd" \
  -append "console=ttyS0 loglevel=2 panic=-1 mitigations=off cgroup_no_v1=all -- $work/command" </dev/null

[[ $(<"$work/status") =~ [0-9]+ ]] || { echo "The virtual machine stopped before its command had ended." >&2 && exit 1; }
exit "${BASH_REMATCH[0]}"
