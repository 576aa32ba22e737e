#!/usr/bin/env bash
# Puts the named tools into .tools/bin, and needs no root to do so. They come from conda-forge where
# micromamba is installed, and otherwise from PATH, the machine's apt sources or npm. A tool that cannot
# be had is reported, and whatever needs it then says so.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=$PWD/.tools
mkdir -p "$tools/bin"

declare -A conda=(
  [kubectl]=kubernetes-client=1.34.3 [runc]=runc=1.4.1 [wrk]=wrk=4.2.0 [nginx]=nginx=1.31.1
  [golangci-lint]=golangci-lint=2.12.2 [shellcheck]=shellcheck
  [kubelet]="kubernetes-node=1.34.3 kubernetes-server=1.34.3" [etcd]=etcd [coredns]=coredns=1.8.4
  [cnitool]=cni-plugins=1.3.0 [traefik]=traefik=3.7.1 [weed]=seaweedfs=4.18 [goreleaser]=goreleaser=2.11.2 [jq]=jq
)
# The package, and the libraries that a small system may lack.
declare -A debian=(
  [runc]=runc [crun]="crun libyajl2" [docker-registry]=docker-registry [pebble]=pebble [shellcheck]=shellcheck
  [wrk]="wrk libluajit-5.1-2" [iptables]="iptables libxtables12 libnftnl11 libmnl0"
  [prometheus]=prometheus [containerd]=containerd [catatonit]=catatonit [ip]="iproute2 libbpf1 libmnl0"
)
declare -A npm=([kinesalite]=kinesalite@3.3.3)
# The other programs that a tool brings.
declare -A companions=(
  [kubelet]="kube-proxy kube-apiserver kube-controller-manager kube-scheduler"
  [containerd]="containerd-shim-runc-v2 ctr" [iptables]="iptables-save iptables-restore" [prometheus]=promtool
)

fetched() {
  local program
  for program in "$@"; do [[ -x $tools/bin/$program ]] || return 1; done
}

on_path() {
  local program
  for program in "$@"; do command -v "$program" >/dev/null || return 1; done
}

from_conda() {
  [[ -v conda[$1] ]] && command -v micromamba >/dev/null || return 1
  local packages program folder=bin
  read -ra packages <<<"${conda[$1]}"
  micromamba create -y -q -p "$tools/conda/$1" --override-channels -c conda-forge "${packages[@]}" >/dev/null || return 1
  # nginx's bin has only a wrapper, which does not work through a link.
  [[ $1 == nginx ]] && folder=sbin
  for program in "$@"; do ln -sf "../conda/$1/$folder/$program" "$tools/bin/$program"; done
}

from_debian() {
  [[ -v debian[$1] ]] && command -v apt-get >/dev/null || return 1
  local root=$tools/debian/$1 packages deb program file libraries
  # Lists of its own, since the machine's may be old and only root can renew them.
  local apt=(apt-get -qq -o "Dir::State::Lists=$tools/apt" -o "Dir::Cache=$tools/apt" -o APT::Sandbox::User=root)
  read -ra packages <<<"${debian[$1]}"
  mkdir -p "$root" "$tools/apt/partial"
  (cd "$root" && "${apt[@]}" update && "${apt[@]}" download "${packages[@]}") >/dev/null || return 1
  for deb in "$root"/*.deb; do dpkg -x "$deb" "$root" && rm "$deb" || return 1; done
  libraries=$root/usr/lib/$(uname -m)-linux-gnu
  for program in "$@"; do
    file=$(find "$root"/{bin,usr/bin,usr/sbin} -name "${program/#iptables/iptables-nft}" -print -quit 2>/dev/null || true)
    [[ -n $file ]] || return 1
    rm -f "$tools/bin/$program"
    if [[ -d $libraries ]]; then
      printf '#!/usr/bin/env bash\nLD_LIBRARY_PATH=%q XTABLES_LIBDIR=%q exec %q "$@"\n' "$libraries" "$libraries/xtables" "$file" >"$tools/bin/$program"
      chmod +x "$tools/bin/$program"
    else
      ln -s "..${file#"$tools"}" "$tools/bin/$program"
    fi
  done
}

from_npm() {
  [[ -v npm[$1] ]] || return 1
  PATH=$tools/bin:$PATH npm install --silent --no-audit --no-fund --no-update-notifier --ignore-scripts --prefix "$tools/npm/$1" "${npm[$1]}" || return 1
  ln -sf "../npm/$1/node_modules/.bin/$1" "$tools/bin/$1"
}

for tool in "$@"; do
  read -ra programs <<<"$tool ${companions[$tool]:-}"
  fetched "${programs[@]}" || from_conda "${programs[@]}" || on_path "${programs[@]}" || from_debian "${programs[@]}" || from_npm "$tool" ||
    echo "Cannot fetch $tool: install it, or install ${npm[$tool]:+Node.js with \`make toolchains\`, which needs }micromamba." >&2
done
