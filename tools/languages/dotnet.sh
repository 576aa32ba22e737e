#!/usr/bin/env bash
# Installs .NET's toolchain, or checks the source of its runtime: dotnet.sh install|lint
set -euo pipefail
cd "$(dirname "$0")/../.."
folder=internal/build/language/dotnet

case ${1:-} in
  install)
    # conda-forge's, since Debian has none.
    [[ -x .tools/bin/dotnet ]] || command -v dotnet >/dev/null && exit
    mkdir -p .tools/bin
    if micromamba create -y -q -p "$PWD/.tools/conda/dotnet" --override-channels -c conda-forge dotnet-sdk=10.0 dotnet-aspnetcore=10.0 >/dev/null; then
      ln -sf ../conda/dotnet/lib/dotnet/dotnet .tools/bin/dotnet
    else
      echo "Cannot install .NET: install its SDK, or install micromamba." >&2
    fi
    ;;
  lint)
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    cp -R "$folder"/{functions,server} tools/languages/dotnet.csproj "$scratch"
    cp tools/languages/dotnet.editorconfig "$scratch/.editorconfig"
    DOTNET_CLI_HOME=$scratch DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1 DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=1 \
      DOTNET_GENERATE_ASPNET_CERTIFICATE=false dotnet build --disable-build-servers --verbosity quiet "$scratch/dotnet.csproj"
    shellcheck "$folder"/*.sh
    ;;
  *)
    echo "Usage: $0 install|lint" >&2
    exit 2
    ;;
esac
