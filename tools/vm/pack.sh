#!/usr/bin/env bash
# Puts Debian's kernel into a folder, with a first file system of BusyBox, init.sh and some modules.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
guest=$1

# The guest's root is the host's, whose modules are another kernel's. So all are loaded at its start, in this order.
modules=(
  virtio_pci virtio_blk virtio-rng 9pnet_virtio 9p crc32c_generic ext4 overlay veth
  nf_tables nft_ct nft_masq nft_chain_nat nft_reject_inet nft_compat xt_conntrack xt_tcpudp
)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
mkdir -p "$guest" lists/partial first/{bin,dev,host,proc}
apt=(-qq -o "Dir::State::Lists=$work/lists" -o "Dir::Cache=$work/lists" -o APT::Sandbox::User=root)
apt-get "${apt[@]}" update
image=$(apt-cache "${apt[@]}" depends linux-image-amd64 | awk '$1 == "Depends:" && $2 ~ /^linux-image-/ { print $2 }')
apt-get "${apt[@]}" download "$image" busybox-static
for deb in ./*.deb; do dpkg -x "$deb" debian; done

version=${image#linux-image-}
cp "$(find debian -name busybox -type f -path '*/bin/*')" first/bin/
cp "$here/init.sh" first/init
[[ -d debian/lib ]] || ln -s usr/lib debian/lib
first/bin/busybox depmod -b debian "$version"
from=debian/lib/modules/$version to=$work/first/lib/modules/$version
mkdir -p "$to"
for module in "${modules[@]}"; do
  # One without a line is built into the kernel.
  line=$(grep -E "/$module\.ko[.a-z]*:" "$from/modules.dep") || continue
  (cd "$from" && xargs cp --parents -t "$to" <<<"${line/:/}")
  echo "$module" >>first/modules
done
first/bin/busybox depmod -b first "$version"

cp "debian/boot/vmlinuz-$version" "$guest/kernel"
(cd first && find . | bin/busybox cpio -o -H newc) >initrd
mv initrd "$guest/"
