# shellcheck shell=bash disable=SC2119,SC2120 source-path=SCRIPTDIR
# TestTheManualsExamplesRun reads this before each example, whose text is in $EXAMPLE.
set -eo pipefail
: "${WORLD:?it changes /usr, and is only for the namespaces of that test}"
here=$PWD/testdata/manual patience=90

has() { [[ $EXAMPLE =~ $1 ]]; }

# eventually repeats a check until it holds.
eventually() {
  local end=$((SECONDS + patience))
  until "$@" >~/attempt 2>&1; do
    ((SECONDS < end)) || { echo "Still not: $*"; cat ~/attempt; exit 1; }
    sleep 0.2
  done
}

# prints PATTERN COMMAND...
prints() { "${@:2}" >~/printed && cat ~/printed && grep -Eq -- "$1" ~/printed; }

## Commands that do not end

# start READY COMMAND... returns once the command has printed a line that matches READY.
start() {
  local fifo line
  fifo=$(mktemp -u -p ~) && mkfifo "$fifo"
  "${@:2}" >"$fifo" 2>&1 &
  started=$!
  exec {output}<"$fifo"
  while IFS= read -r -t $patience -u "$output" line; do
    echo "$line"
    if [[ $line =~ $1 ]]; then return; fi
  done
  kill "$started"
  exit 1
}

# stop PID OUTPUT
stop() {
  kill "$1" || exit
  cat <&"$2"
  wait "$1"
}

follow() {
  start "$@"
  stop "$started" "$output" || [[ $2 == kubectl ]] # which takes the signal for a failure
}

# serve leaves a server running until the next one, or the end of the example.
serve() {
  stop_server
  start '^Rouse is ready' "$@"
  server=("$started" "$output")
}

stop_server() {
  if [[ -v server ]]; then stop "${server[@]}" || exit; fi
  unset server
}
trap stop_server EXIT

## Transcripts

# shows PATTERN... runs the function step until it prints them all, as a reader who types is slower than the server.
shows() {
  if (($#)); then eventually step_prints "$@" && cp ~/printed ~/shown; else step; fi
}

step_prints() {
  local pattern
  prints . step || return
  for pattern; do grep -Eq -- "^$pattern" ~/printed || return; done
}

## What is checked of the exceptions

make_knows() { make --dry-run -C "$CHECKOUT" "$@" || exit; }
cluster_knows() { grep -q ":$1:" "$CHECKOUT/tools/cluster.sh" || exit; }
render_install() { rouse install --dry-run=client --image dev.local/rouse "$@" >"$WORLD/installed"; }

install_has() {
  [[ -e $WORLD/installed ]] || render_install
  for name; do grep -qw -- "$name" "$WORLD/installed"; done
}

# save_app [-o FILE] NAME is `docker save` of the test app.
save_app() {
  local file=-
  if [[ $1 == -o ]]; then file=$2 && shift 2; fi
  mkdir ~/saved && tar -C ~/saved -xf "$APP"
  sed -i "s|dev.local/app:latest|$1|" ~/saved/manifest.json
  tar -C ~/saved -cf "$file" .
}

## Examples that are not commands, by the language of their fence

run_yaml() {
  echo "$EXAMPLE" >example.yaml
  case $'\n'$EXAMPLE in
  *$'\n'apiVersion:*) rouse apply -f example.yaml ;;
  *$'\n'scrape_configs:*) promtool check config example.yaml ;;
  *$'\n'resources:*)
    mkdir -p PATH/TO && cp -r "$CHECKOUT/deploy" PATH/TO && mv example.yaml kustomization.yaml
    kubectl kustomize >~/built
    ;;
  *$'\n'components:*)
    cp -r "$CHECKOUT/deploy/kustomize" overlays/rouse-kustomize
    cat example.yaml >>overlays/staging/kustomization.yaml
    kubectl apply -k overlays/staging
    ;;
  *$'\n'containers:*)
    { sed '/^spec:/d' base/service.yaml; within spec template spec; } >overlays/staging/patch.yaml
    echo 'patches: [{path: patch.yaml}]' >>overlays/staging/kustomization.yaml
    rouse apply -k overlays/staging --dry-run
    ;;
  *$'\n  'delivery:*) trigger cronjob nightly && patch cronjobtrigger/nightly ;;
  *$'\n'metadata:* | *$'\n'spec:*) service shop && patch ksvc/shop ;;
  *.dev/*:*) within spec template metadata annotations >example.yaml && service shop && patch ksvc/shop ;;
  *) echo "run_yaml cannot tell what this is a part of" && false ;;
  esac
}

patch() { kubectl patch "$1" --type merge --patch-file example.yaml; }

# within KEY... prints the example below those keys.
within() {
  local key indent=
  for key; do echo "$indent$key:" && indent+='  '; done
  echo "$indent${EXAMPLE//$'\n'/$'\n'$indent}"
}

# A line of JSON must have no field, and no type of value, that a real line of one log lacks.
run_json() {
  log_requests
  if has '"wake"'; then asleep greet; else func greet; fi
  eventually logged_alike
}

logged_alike() {
  call greet && rouse logs greet -o json | cat - /var/lib/rouse/requests/requests.log | jq -es --argjson example "$EXAMPLE" \
    'any(.[]; . as $real | $example | to_entries | all((.value | type) == ($real[.key] | type)))'
}

run_ini() {
  local path paths
  log_requests && func greet
  IFS=, read -ra paths <<<"$(awk '$1 == "Path" { print $2 }' <<<"$EXAMPLE")"
  for path in "${paths[@]:?}"; do eventually logged_in "$path"; done
}

logged_in() { call greet && compgen -G "$1"; }
log_requests() { kubectl -n knative-serving patch configmap config-observability -p '{"data": {"logging.enable-request-log": "true"}}'; }

# call NAME [CURL-FLAG...]
call() { curl -H "Host: $1.default.localhost" "${@:2}" http://127.0.0.1:8080; }

# handle FILE deploys the example under the name that its comment gives, and calls it.
handle() {
  local file=$1 flags=() status=200
  if has '(\w+\.\w+), with the handler (\S+)'; then file=${BASH_REMATCH[1]} flags=(--handler "${BASH_REMATCH[2]}"); fi
  if has '201|StatusCreated'; then status=201; fi
  echo "$EXAMPLE" >"$file"
  rouse deploy "$file" "${flags[@]}"
  prints "^HTTP/1.1 $status" call hello -i -H 'Content-Type: application/json' -d '{"name": "world"}'
  if has 'name|Data'; then grep -q world ~/printed; fi
}

run_js() { handle hello.js; }
run_php() { handle hello.php; }
run_ruby() { handle hello.rb; }

run_python() {
  if has 'def publish'; then
    rouse apply -f - <<<'{apiVersion: eventing.knative.dev/v1, kind: Broker, metadata: {name: default}}'
    EXAMPLE+=$'def handler(event, context):\n    publish("1", b"mail")\n    return "sent"'
  fi
  handle hello.py
}

run_java() {
  has 'class ' || EXAMPLE="package io.kubeless; public class Hello { public String greet(Event event, Context context) { $EXAMPLE } }"
  handle Hello.java
}

run_csharp() {
  has 'class ' || EXAMPLE="using Kubeless.Functions; public class Hello { public object Greet(Event call, Context context) { $EXAMPLE } }"
  handle Hello.cs
}

run_go() {
  if has 'delivery\.Sink'; then # a part of Rouse, which must compile there
    mkdir "$CHECKOUT/internal/trigger/mail" && cd "$_"
    cat "$here/mail.go.txt" - <<<"$EXAMPLE" >mail.go
    go build
    return
  fi
  has 'package ' || EXAMPLE='package kubeless
import ("net/http"; "github.com/kubeless/kubeless/pkg/functions")
func Greet(event functions.Event, context functions.Context) (string, error) {
'"$EXAMPLE}"
  handle hello.go
}

. "$here/given.sh"
