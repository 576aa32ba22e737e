# shellcheck shell=sh
# Builds into .rouse/app: with MSBuild if there is a project file, and otherwise with the compiler
# alone, which is several times quicker.
set -eu
export DOTNET_CLI_TELEMETRY_OPTOUT=1 DOTNET_NOLOGO=1 DOTNET_CLI_WORKLOAD_UPDATE_NOTIFY_DISABLE=1 \
  DOTNET_GENERATE_ASPNET_CERTIFICATE=false DOTNET_SKIP_WORKLOAD_INTEGRITY_CHECK=1 MSBuildEnableWorkloadResolver=false \
  DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1 DOTNET_EnableDiagnostics=0 DOTNET_TieredPGO=0 DOTNET_gcServer=0 \
  NUGET_PACKAGES="$ROUSE_CACHE/nuget" NUGET_SCRATCH="$ROUSE_CACHE/locks"
app=.rouse/app
newest=$(dotnet --list-sdks | tail -n 1)
version=${newest%% *} major=${newest%%.*} root=${newest#*\[}
root=${root%/sdk]}

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

# csc OUTPUT ARGUMENTS
csc() {
  output=$1
  shift
  for pack in Microsoft.NETCore.App.Ref Microsoft.AspNetCore.App.Ref; do
    for folder in "$root/packs/$pack/$major".*; do :; done
    [ -d "$folder" ] || fail "The .NET SDK in $root lacks $pack: install its targeting pack."
    printf -- '-r:"%s"\n' "$folder/ref/net$major.0"/*.dll
  done >"$TMPDIR/references"
  dotnet "$root/sdk/$version/Roslyn/bincore/csc.dll" -nologo -noconfig -nostdlib -utf8output -optimize -deterministic \
    -debug:embedded -pathmap:"$(pwd -P)=." -out:"$output" "@$TMPDIR/references" "$@"
}

# configure NAME. Synchronous handlers hold a thread each, so the pool must grow without its usual pauses.
configure() {
  cat >"$app/$1.runtimeconfig.json" <<END
{"runtimeOptions": {
  "framework": {"name": "Microsoft.AspNetCore.App", "version": "$major.0.0"},
  "configProperties": {
    "Rouse.Assembly": "$assembly",
    "System.GC.Concurrent": false,
    "System.GC.Gen0Size": 8388608,
    "System.Runtime.TieredPGO": false,
    "System.Threading.ThreadPool.MinThreads": 256
  }
}}
END
}

# The server is the same for every function, so it is compiled once.
add_server() {
  server=$ROUSE_CACHE/server-$(cat .rouse/compile.sh .rouse/functions/*.cs .rouse/server/*.cs | cksum | tr ' ' -)
  if [ ! -d "$server/app" ]; then
    csc $app/Kubeless.Functions.dll -target:library -nullable:enable .rouse/functions/*.cs
    csc $app/Rouse.Server.dll -nullable:enable -r:$app/Kubeless.Functions.dll .rouse/server/*.cs
    mkdir -p "$server"
    draft=$(mktemp -d "$server/draft.XXXXXX")
    cp -R $app "$draft/"
    # This fails if another build was quicker.
    mv "$draft/app" "$server/" 2>/dev/null || true
    rm -rf "$draft"
  fi
  cp "$server"/app/*.dll $app/
}

build_project() {
  if [ -f global.json ]; then
    echo "rouse: warning: global.json is ignored: the build uses the .NET SDK $version"
    rm global.json
  fi
  dotnet publish "$1" --configuration Release --output $app --artifacts-path "$TMPDIR/artifacts" \
    --disable-build-servers --verbosity quiet -maxCpuCount:1 -p:GenerateFullPaths=false \
    -p:BeforeTargetFrameworkInferenceTargets="$PWD/.rouse/Retarget.targets" \
    -p:RouseFramework="net$major.0" -p:TargetFrameworks=
  assembly=$(cat .rouse/assembly)
}

build_sources() {
  find . \( -path './.*' -o -path ./obj -o -path ./bin \) -prune -o -name '*.cs' ! -name '.*' -print | sed 's/.*/"&"/' >"$TMPDIR/sources"
  [ -s "$TMPDIR/sources" ] || fail "There is nothing to build: add a .cs file or a project file."
  # In code for Kubeless, more names could be ambiguous.
  case $FUNC_RUNTIME in dotnetcore*) ;; *) set -- "$@" .rouse/Usings.cs ;; esac
  assembly=project
  csc $app/project.dll -nullable:annotations "@$TMPDIR/sources" "$@"
  configure project
}

mkdir -p $app
[ -z "$FUNC_HANDLER" ] || add_server
# Deps that were left empty are no project.
grep -qs '[^[:space:]]' project.csproj || rm -f project.csproj
if [ -f project.csproj ]; then set -- project.csproj; else set -- ./*.[cfv][sb]proj; fi
if [ $# -gt 1 ]; then
  fail "There are several project files. Keep one, or name it project.csproj:" "$@"
elif [ -f "$1" ]; then
  build_project "$1"
elif [ -n "$FUNC_HANDLER" ]; then
  build_sources -target:library -r:$app/Kubeless.Functions.dll
else
  build_sources -target:exe
fi

if [ -n "$FUNC_HANDLER" ]; then
  configure Rouse.Server
  # With the project's list, the host finds its packages' native and per-system files.
  [ ! -f "$app/$assembly.deps.json" ] || cp "$app/$assembly.deps.json" $app/Rouse.Server.deps.json
  dotnet $app/Rouse.Server.dll check
elif [ ! -f Procfile ] && [ ! -f "$app/$assembly.runtimeconfig.json" ]; then
  fail "There is nothing to run: name a handler, set the project's OutputType to Exe, or add a Procfile."
elif [ -f Procfile ] && [ ! -e "$assembly.dll" ]; then
  ln -s "$app/$assembly.dll" "$assembly.dll"
fi
echo "$assembly" >.rouse/assembly
rm -r .rouse/functions .rouse/server
