# shellcheck shell=sh
# Builds .rouse/function, or for a Procfile every main package into bin/.
set -eu
export GOCACHE="$ROUSE_CACHE/build" GOMODCACHE="$ROUSE_CACHE/modules" GOPATH="$HOME/go"
export GOTOOLCHAIN=local GOWORK=off CGO_ENABLED="${CGO_ENABLED:-0}"
# The cache is the first proxy, so that an import with no version is looked up only once.
proxies=${GOPROXY:-https://proxy.golang.org,direct}
export GOPROXY="file://$GOMODCACHE/cache/download,$proxies"
export GOFLAGS="-modcacherw -buildvcs=false ${GOFLAGS:-}"
# Before Go 1.23 there is neither telemetry nor this command.
go telemetry off 2>/dev/null || true

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

build() {
  { go build "$mode" -trimpath -gcflags=all=-dwarf=false -ldflags='-s -w' "$@" 2>&1 || : >.rouse/failed; } | tee .rouse/output
  [ -e .rouse/failed ] || return 0
  if grep -Eq "(package|imports) $kubeless/" .rouse/output; then
    fail "Of $kubeless, Rouse supplies only pkg/functions: copy what else you need into your source."
  elif [ "$GOPROXY" != "$proxies" ] && grep -q '@latest found .*does not contain package' .rouse/output; then
    # The go command asks no further proxy once one has had a module on the package's path.
    echo "Looking beyond the modules in the cache."
    GOPROXY=$proxies
    rm .rouse/failed
    build "$@"
    return
  elif [ -n "$FUNC_HANDLER" ] && grep -Eq "undefined: $FUNC_HANDLER\$|rouseServer" .rouse/output; then
    fail "The handler must be: func $FUNC_HANDLER(event functions.Event, context functions.Context) (string, error)"
  fi
  exit 1
}

build_program() {
  mains=$(go list "$mode" -e -find -f '{{if eq .Name "main"}}{{.ImportPath}}{{end}}' ./...)
  root=$(go list "$mode" -m)
  if [ -f Procfile ]; then
    if grep -Eq '^web:[[:space:]]*go ' Procfile; then
      fail "Procfile: an instance has no go command. Name the program, which is built into bin/, or remove the Procfile."
    fi
    [ -z "$mains" ] || build -o bin/ ./...
  elif echo "$mains" | grep -Fqx "$root"; then
    build -o .rouse/function .
  elif [ -z "$mains" ]; then
    build ./...
    fail "There is nothing to run: name a handler, or add a main package or a Procfile."
  elif [ "$(echo "$mains" | wc -l)" -eq 1 ]; then
    build -o .rouse/function "$mains"
  else
    fail "There are several main packages. Choose one with a Procfile such as \"web: ${mains##*/}\":" "$mains"
  fi
}

# The server starts from the last init function of the handler's own package. So the handler may be
# unexported, and the package may have any name and a main function of its own.
build_handler() {
  case $FUNC_HANDLER in
  [0-9]* | *[[:space:]\"\'\`\(\)\{\}\;,/*+=\&\|-]*) fail "The handler \"$FUNC_HANDLER\" cannot be the name of a Go function." ;;
  esac
  folder=./$(dirname -- "$MOD_NAME")
  # The go command leaves out a file with a name such as push_ios.go or load_test.go.
  case $MOD_NAME in
  *_*)
    if [ -f "$MOD_NAME.go" ] &&
      ! go list "$mode" -e -find -f '{{join .GoFiles "\n"}}{{"\n"}}{{join .CgoFiles "\n"}}' "$folder" | grep -Fqx -- "${MOD_NAME##*/}.go"; then
      mv -- "$MOD_NAME.go" "$folder/handler.${MOD_NAME##*/}.src.go"
    fi
    ;;
  esac
  package=$(go list "$mode" -e -find -f '{{.Name}} {{.ImportPath}}' "$folder")
  name=${package%% *}
  if [ -z "$name" ]; then
    build "$folder"
    fail "There is no Go package for the handler $MOD_NAME.$FUNC_HANDLER."
  fi
  # The compiler then reports a wrong signature at the handler's own line.
  place=$(cd "$folder" && grep -En "^func +$FUNC_HANDLER *\(" /dev/null ./*.go | head -n 1 | cut -d: -f1,2)
  cat >"$folder/zzz_rouse.go" <<END
package $name

import rouseServer "$kubeless/rouse"

//line ${place:-./${MOD_NAME##*/}.go:1}
func init() { rouseServer.Serve($FUNC_HANDLER) }
END
  if [ "$name" = main ]; then
    grep -Eq '^func +main *\(' "$folder"/*.go || echo 'func main() {}' >>"$folder/zzz_rouse.go"
    build -o .rouse/function "$folder"
  else
    printf 'package main\n\nimport _ "%s"\n\nfunc main() {}\n' "${package#* }" >.rouse/main.go
    build -o .rouse/function .rouse/main.go
  fi
  rm "$folder/zzz_rouse.go"
}

# shellcheck source-path=SCRIPTDIR source=module.sh
. .rouse/module.sh
if [ -n "$FUNC_HANDLER" ]; then build_handler; else build_program; fi
rm -rf "$supplied" .rouse/server .rouse/main.go .rouse/output
