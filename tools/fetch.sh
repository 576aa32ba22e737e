#!/usr/bin/env bash
# Puts the named tools into .tools/bin, and needs no root to do so. They come from conda-forge where
# micromamba is installed, and otherwise from PATH or the machine's apt sources. A tool that cannot
# be had is reported, and whatever needs it then says so.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/.tools
mkdir -p "$tools/bin"

declare -A conda=(
  [kubectl]=kubernetes-client=1.34.3 [runc]=runc=1.4.1 [wrk]=wrk=4.2.0
  [golangci-lint]=golangci-lint=2.12.2 [shellcheck]=shellcheck
)
# The package, and the libraries that a small system may lack.
declare -A debian=(
  [runc]=runc [docker-registry]=docker-registry [pebble]=pebble [shellcheck]=shellcheck
  [wrk]="wrk libluajit-5.1-2" [iptables]="iptables libxtables12 libnftnl11 libmnl0"
)

from_conda() {
  [[ -v conda[$1] ]] && command -v micromamba >/dev/null &&
    micromamba create -y -q -p "$tools/conda/$1" --override-channels -c conda-forge "${conda[$1]}" >/dev/null &&
    ln -sf "../conda/$1/bin/$1" "$tools/bin/$1"
}

from_debian() {
  [[ -v debian[$1] ]] && command -v apt-get >/dev/null || return 1
  local root=$tools/debian/$1 packages deb program libraries
  # Lists of its own, since the machine's may be old and only root can renew them.
  local apt=(apt-get -qq -o "Dir::State::Lists=$tools/apt" -o "Dir::Cache=$tools/apt" -o APT::Sandbox::User=root)
  read -ra packages <<<"${debian[$1]}"
  mkdir -p "$root" "$tools/apt/partial"
  (cd "$root" && "${apt[@]}" update && "${apt[@]}" download "${packages[@]}") >/dev/null || return 1
  for deb in "$root"/*.deb; do dpkg -x "$deb" "$root" && rm "$deb" || return 1; done
  program=$(find "$root/usr/bin" "$root/usr/sbin" -name "${1/#iptables/iptables-nft}" -print -quit 2>/dev/null || true)
  libraries=$root/usr/lib/$(uname -m)-linux-gnu
  [[ -n $program ]] || return 1
  printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q XTABLES_LIBDIR=%q exec %q "$@"\n' "$libraries" "$libraries/xtables" "$program" >"$tools/bin/$1"
  chmod +x "$tools/bin/$1"
}

for tool in "$@"; do
  [[ -x $tools/bin/$tool ]] || from_conda "$tool" || command -v "$tool" >/dev/null || from_debian "$tool" ||
    echo "Cannot fetch $tool: install it, or install micromamba." >&2
done
