# shellcheck shell=sh
# A function is one static program, so its instances need nothing of this.
set -eu
program=$(command -v go) || { echo "go is not on PATH" >&2; exit 1; }
root=$(go env GOROOT)
version=$(go env GOVERSION | sed 's/^[^0-9]*\([0-9.]*\).*/\1/')
case $version in
'' | 1.1[0-7] | 1.1[0-7].*) echo "$program is older than Go 1.18" >&2; exit 1 ;;
esac
[ ! -x "$root/bin/go" ] || program=$root/bin/go

echo "version $version"
printf 'build-%s\n' "program $program" "mount $root" "env GOROOT=$root"
for name in GOPROXY GOPRIVATE GOSUMDB GOINSECURE; do
  printf 'build-env %s=%s\n' "$name" "$(go env "$name")"
done
# These follow GOPRIVATE unless they are set, and a function may have a GOPRIVATE of its own.
for name in GONOPROXY GONOSUMDB; do
  value=$(go env "$name")
  [ "$value" = "$(go env GOPRIVATE)" ] || printf 'build-env %s=%s\n' "$name" "$value"
done
