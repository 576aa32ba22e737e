#!/usr/bin/env bash
# Makes .tools/runtimes.tar from the machine's apt sources, unless it is newer than this script. It is
# the image dev.local/runtimes:latest, which stands in for the Python and Node.js runtime images.
set -euo pipefail
# shellcheck source=tools/cluster/common.sh
source "$(dirname "$0")/common.sh"

archive=$tools/runtimes.tar
[[ ! $archive -nt $0 ]] || exit 0
umask 022
mkdir -p "$tools"
work=$(mktemp -d "$tools/runtimes.XXXXXX")
trap 'rm -rf "$work"' EXIT
root=$work/root

# With an empty list of installed packages, apt downloads every dependency.
download() {
  local apt=(apt-get -qq -o "Dir::State=$work" -o "Dir::State::status=$work/status" -o "Dir::Cache=$work"
    -o APT::Sandbox::User=root -o Debug::NoLocking=true)
  mkdir -p "$work"/{lists,archives}/partial
  touch "$work/status"
  "${apt[@]}" update
  "${apt[@]}" install --download-only --no-install-recommends "$@"
}

unpack() {
  local dir deb
  for dir in bin sbin lib lib64; do
    mkdir -p "$root/usr/$dir"
    ln -s "usr/$dir" "$root/$dir"
  done
  for deb in "$work"/archives/*.deb; do
    dpkg-deb --fsys-tarfile "$deb" | tar --extract --directory "$root" --keep-directory-symlink --no-same-owner
  done
  rm -rf "$root"/usr/share/{doc,info,lintian,locale,man} "$root"/usr/lib/*/gconv
}

# What the packages' own scripts would have done, and what the real images have.
configure() {
  mkdir -p "$root/etc/ssl/certs"
  install -d -m 1777 "$root/tmp"
  cat "$root"/usr/share/ca-certificates/mozilla/*.crt >"$root/etc/ssl/certs/ca-certificates.crt"
  rm -f "$root"/usr/lib/python3*/EXTERNALLY-MANAGED
  # Without bytecode, Python would compile its library at every start.
  PYTHONHOME=$root/usr LD_LIBRARY_PATH=$root/usr/lib/$(uname -m)-linux-gnu \
    "$root/usr/bin/python3" -B -m compileall -q -j 0 -s "$root" -p / "$root"/usr/lib/python3*
}

download dash coreutils grep sed ca-certificates python3 python-is-python3 python3-pip nodejs >/dev/null
unpack
configure
"$parts/archive.sh" dev.local/runtimes:latest "$root" \
  '{"Cmd": ["sh"], "Env": ["PATH=/usr/local/bin:/usr/bin:/bin", "LANG=C.UTF-8"]}' >"$work/runtimes.tar"
mv "$work/runtimes.tar" "$archive"
