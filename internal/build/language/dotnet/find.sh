# shellcheck shell=sh
set -eu
command -v dotnet >/dev/null || { echo "dotnet is not on PATH" >&2; exit 1; }
# The lines are like "10.0.100 [/usr/lib/dotnet/sdk]".
newest=$(dotnet --list-sdks | tail -n 1)
[ -n "$newest" ] || { echo "dotnet has no SDK" >&2; exit 1; }
major=${newest%%.*} root=${newest#*\[}
root=${root%/sdk]}
[ "$major" -ge 8 ] || { echo "the .NET SDK in $root is older than 8" >&2; exit 1; }
version=$(dotnet --list-runtimes | sed -n "s/^Microsoft.AspNetCore.App \($major\.[^ ]*\).*/\1/p" | tail -n 1)
[ -n "$version" ] || { echo "$root lacks the ASP.NET Core $major runtime" >&2; exit 1; }

echo "version $version"
printf '%s\n' "program $root/dotnet" "mount $root/host" "mount $root/shared" "build-mount $root" \
  "env DOTNET_ROOT=$root" "env DOTNET_EnableDiagnostics=0"
[ ! -d "$root/../../conda-meta" ] || printf 'mount %s\n' "${root%/*}"

# Without ICU, .NET refuses to start unless it is told to treat all cultures alike. macOS has its own.
for icu in /System/Library "${root%/*}"/libicuuc.so.* /usr/lib*/libicuuc.so.* /usr/lib/*/libicuuc.so.*; do
  [ ! -e "$icu" ] || exit 0
done
printf 'env DOTNET_SYSTEM_GLOBALIZATION_%s\n' INVARIANT=1 PREDEFINED_CULTURES_ONLY=0
