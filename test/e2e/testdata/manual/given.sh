# shellcheck shell=bash disable=SC2013,SC2016,SC2034,SC2045,SC2154
# What examples take for granted. Each is given what it names, and finds nothing that an earlier one has made.

# given PATTERN MAKER COMMAND... runs the command if the example has PATTERN before it has MAKER, with
# which it would make the thing itself. $match has the pattern's groups.
given() {
  local text=$EXAMPLE
  if [[ -n $2 && $text =~ $2 ]]; then text=${text%%"${BASH_REMATCH[0]}"*}; fi
  if [[ $text =~ $1 ]]; then
    match=("${BASH_REMATCH[@]}")
    "${@:3}"
  fi
}

image() {
  local mark=$WORLD/images/${1//\//_}
  if [[ ! -e $mark ]]; then
    rouse image load "$APP" --name "$1"
    touch "$mark"
  fi
}

named_images() {
  local name
  for name in $(grep -Ev '^(make|rouse install)' <<<"$EXAMPLE" | grep -Eo '(dev\.local|ghcr\.io|registry\.example\.com)/[a-z0-9/:.]+'); do image "$name"; done
}

# lasting NAME DEPLOY-ARGUMENT... saves time: the test keeps what has a mark for as long as no example changes it.
declare -A wanted
lasting() {
  wanted[$1]=true
  if [[ ! -e $WORLD/kept/$1 ]]; then
    rouse deploy --name "$@"
    touch "$WORLD/kept/$1"
  fi
}

forget() {
  if [[ -e $WORLD/kept/$1 ]]; then
    rouse delete "$1"
    rm "$WORLD/kept/$1"
  fi
}

func() { lasting "$1" hello.py --max-scale 1; }
service() { lasting "$1" dev.local/app; }

asleep() {
  func "$1"
  kubectl annotate function "$1" autoscaling.knative.dev/window=6s
  eventually prints "$1-00002 +frozen" rouse describe "$1"
}

restarted_pod() {
  local own=(-l serving.knative.dev/service=hello)
  forget hello
  eventually prints '^none$' kubectl get pods "${own[@]}" -o 'go-template={{if not .items}}none{{end}}'
  func hello
  call hello -d crash || true
  eventually prints '1/1 +Running +1' kubectl get pods "${own[@]}"
  pod=$(awk '/Running/ { print $1 }' ~/printed)
}

aws=(--aws-region eu-west-1 --secret aws)

# trigger KIND NAME [FLAG...]
trigger() {
  local flags
  func hello
  case $1 in
  cronjob) flags=(--function hello --schedule @yearly) ;;
  http) flags=(--function-name hello) ;;
  kafka) flags=(--function-selector function=hello --trigger-topic orders) ;;
  nats) flags=(--function-selector function=hello --trigger-topic orders --url nats://nats:4222) ;;
  kinesis) flags=(--function-name hello --stream orders "${aws[@]}") ;;
  esac
  rouse trigger "$1" create "$2" "${flags[@]}" "${@:3}"
}

named_trigger() { trigger "${match[1]}" "${match[3]}"; }

# dead_letters makes three, which a replay delivers.
dead_letters() {
  rouse deadletters purge --all
  rouse topic create orders
  trigger kafka orders --retry 0
  kubectl wait kafkatrigger/orders --for condition=Ready --timeout 90s
  for _ in 1 2 3; do rouse topic publish --topic orders --data 'fail once'; done
  eventually prints '^ *4$' eval 'rouse deadletters list | tee ~/letters | wc -l'
  mapfile -t letters < <(awk 'NR > 1 { print $1 }' ~/letters)
}

## The reader's machine

export USER=root BROWSER=true TOKEN=token
mkdir -p ~/.kube "$WORLD"/{images,kept} && ln -s /var/lib/rouse/kubeconfig ~/.kube/config
printf 'fail\nsilent\nshow-error\n' >~/.curlrc
rm -f /usr/local/bin/{rouse,kubeless}
find "$WORLD/restored" -mindepth 1 -delete
cp -r "$here/project" ~ && cd ~/project || exit
mkdir bin certs && ln -s "$(command -v rouse)" bin
echo MODE=live >.env
for file in token.txt rouse.creds ca.crt certs/db.pem; do echo text >$file; done
cp base/service.yaml .
cp "$WORLD/shop.example.com.crt" fullchain.pem && cp "$WORLD/shop.example.com.key" privkey.pem

given 'greet\.py' '' cp hello.py greet.py
given 'shop\.tar' '' ln -s "$APP" shop.tar
given '-f (\w+\.yaml)' '' eval '[[ -e ${match[1]} ]] || { echo "$MANIFEST" >"${match[1]}"; EXAMPLE+=$MANIFEST; }'
given '/usr/bin/crun' '' eval '[[ -e /usr/bin/crun ]] || ln -s "$(command -v crun)" /usr/bin'
given '--context old' '' eval 'cp --remove-destination /var/lib/rouse/kubeconfig ~/.kube/config
  kubectl config rename-context "$(kubectl config current-context)" old'

## The server

if ! $HAS_SERVER; then
  find "$WORLD/data" -mindepth 1 -delete
  given $'(^|\n)(sudo )?(rouse|kubectl) ' '(sudo )?rouse up' serve rouse up
  given 'rouse restore' 'rouse backup' rouse backup rouse.tar.zst
  return
fi

image dev.local/app
given 'example\.com/|ghcr\.io/|dev\.local/' '' eval 'has "image load" || named_images'
given 'image prune' '' rm -rf "$WORLD/images"
given 'rouse restore' 'rouse backup' rouse backup rouse.tar.zst
given 'kubeconfig revoke' 'kubeconfig create' rouse kubeconfig create pipeline -n shop

given 'configmap config-certmanager' '' kubectl -n knative-serving create configmap config-certmanager
given 'secret delete database' '' rouse secret set database USER=shop
given 'shop-tls' 'secret tls' rouse secret tls shop-tls --cert fullchain.pem --key privkey.pem
given 'auth-secret users' '' rouse secret set users 'auth=ann:{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ='
given 'secret: kafka' '' rouse secret set kafka KAFKA_ENABLE_TLS=false
given 'secret: nats-login' '' rouse secret set nats-login --from-file "ca.crt=$WORLD/nats-1.crt"
given 'kinesis' 'secret set aws' rouse secret set aws aws_access_key_id=id aws_secret_access_key=key
given 'kinesis' 'secret set aws|kinesis create-stream' rouse trigger kinesis create-stream --stream-name orders "${aws[@]}"

given 'hello-00001-deployment' '' restarted_pod
given 'Server-Timing' '' asleep greet
for name in hello greet report bill; do
  given "[ =]$name([ ,}]|\.default|"$'\n)' $'deploy |kind: Function\nmetadata|with the handler' func $name
done
given 'function(-name:)? orders' '' rouse deploy hello.py --name orders
given 'autoscale delete' '' rouse autoscale create hello --value 70

given '(describe|logs|restart|rollback|traffic|delete|\.com|name:) shop\b' 'deploy ' service shop
given 'shop-0000|rollback shop' 'deploy |"service"' eval 'for _ in 2 3; do rouse deploy dev.local/app --name shop; done'
given 'delete shop cart' '' service cart
given 'ksvc orders' '' rouse deploy dev.local/app --name orders
given 'domain delete' 'domain add' rouse domain add shop.example.com shop
given 'delete -f' '' rouse apply -f service.yaml

if has 'deadletters (show|purge|replay)'; then
  dead_letters
else
  given 'trigger kafka (create|update|delete)|[kK]afka[tT]rigger|topic (delete|publish)' 'topic create' rouse topic create orders
  given '(cronjob|http|kafka|nats|kinesis)(trigger[ /]| update | delete )(\w+)' 'trigger \w+ create' named_trigger
fi
given 'get functions' '' trigger cronjob nightly

# An example that names a thing and has not asked for it may be about to make it.
for name in $(ls "$WORLD/kept"); do
  if [[ ! ${wanted[$name]} ]] && has "\b$name\b"; then forget "$name"; fi
done
given 'make example' '' cd "$CHECKOUT"
