package cli_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/testenv"
)

// The stand-in connects to nothing.
const (
	kafkaFlags = " --trigger-topic orders --brokers 127.0.0.1:9092 --function-selector "
	natsFlags  = " --trigger-topic orders.* --url nats://127.0.0.1:4222 --function-selector "
)

// hasSpec takes JSON with its keys in order.
func (u user) hasSpec(kind, name, want string) {
	u.Helper()
	obj := emptyTrigger(kind)
	u.must(u.get(name, obj))
	if got := string(check(json.Marshal(obj.Object["spec"]))); got != want {
		u.Errorf("the spec of %s is\n%s, want\n%s", name, got, want)
	}
}

func (u user) hasNoTrigger(kind, name string) {
	u.Helper()
	if err := u.get(name, emptyTrigger(kind)); !apierrors.IsNotFound(err) {
		u.Errorf("there is a %s %s (%v)", kind, name, err)
	}
}

// givesHello plays the controller, which gives a function its host once it is built.
func (u user) givesHello(host string) {
	u.Helper()
	fn := u.function("hello")
	fn.Status.URL, fn.Status.Address = "http://"+host, &servingv1.Addressable{URL: "http://hello.svc.cluster.local"}
	u.must(api.Status().Update(u.Context(), fn))
}

func TestEveryKindOfTriggerIsCreatedListedAndDeleted(t *testing.T) {
	u := newUser(t)
	u.deploysHello("")
	for _, k := range []struct{ word, kind, flags, spec, table string }{
		{"http", "HTTPTrigger", " --function-name hello --hostname API.example.com --path a --cors-enable --basic-auth-secret users",
			`{"basic-auth-secret":"users","cors-enable":true,"function-name":"hello","gateway":"nginx","host-name":"api.example.com","path":"a"}`,
			`FUNCTION NAME +READY +URL +MESSAGE\none +\S+ +hello +True +http://api.example.com +-\n$`},
		{"cronjob", "CronJobTrigger", ` --function hello --schedule @hourly -p {"n":9007199254740993} --time-zone Europe/Paris --overlap Skip --missed None`,
			`{"function-name":"hello","missed":"None","overlap":"Skip","payload":{"n":9007199254740993},"schedule":"@hourly","timeZone":"Europe/Paris"}`,
			`SCHEDULE +FUNCTION NAME +READY +LAG +LAST ERROR\none +\S+ +@hourly +hello +True +0 +-\n$`},
		{"kafka", "KafkaTrigger", kafkaFlags + "function=hello --brokers 127.0.0.1:1,127.0.0.1:2 --secret s --retry 0 --backoff 1500ms",
			`{"brokers":["127.0.0.1:1","127.0.0.1:2"],"delivery":{"backoffDelay":"PT1.5S","retry":0},"functionSelector":{"matchLabels":{"function":"hello"}},"secret":"s","topic":"orders"}`,
			`TOPIC +FUNCTION SELECTOR +READY +LAG +LAST ERROR\none +\S+ +orders +function=hello +True`},
		{"nats", "NATSTrigger", natsFlags + "a=b,c!=d,!e",
			`{"functionSelector":{"matchExpressions":[{"key":"c","operator":"NotIn","values":["d"]},{"key":"e","operator":"DoesNotExist"}],"matchLabels":{"a":"b"}},"topic":"orders.*","url":"nats://127.0.0.1:4222"}`,
			`TOPIC +FUNCTION SELECTOR .*\none +\S+ +orders.\* +a=b,c notin \(d\),!e +True`},
		{"kinesis", "KinesisTrigger", " --function-name hello --aws-region eu-west-1 --stream orders --secret aws --endpoint http://127.0.0.1:4567",
			`{"aws-region":"eu-west-1","endpoint":"http://127.0.0.1:4567","function-name":"hello","secret":"aws","stream":"orders"}`,
			`REGION +STREAM +SHARD +FUNCTION NAME .*\none +\S+ +eu-west-1 +orders +- +hello +True`},
	} {
		group := "trigger " + k.word
		u.runs(group+" create one --dryrun"+k.flags).prints(`(?m)^kind: `+k.kind+`$`, `created-by: kubeless`).omits("status")
		u.hasNoTrigger(k.kind, "one")
		u.runs(group+" create one"+k.flags).says(`Creating \w+/one in namespace `+u.namespace+` on https://`, `/one is ready`)
		u.fails(group + " create one" + k.flags).says("already exists; change it with `rouse " + group + " update one")
		u.runs(group + " update one")
		u.hasSpec(k.kind, "one", k.spec)
		u.runs(group + " ls").prints(`^NAME +NAMESPACE +` + k.table)
		u.runs(group + " list -o json").prints(`"kind": "` + k.kind + `"`).omits("managedFields")
		u.runs(group + " delete one")
		u.runs(group + " list").prints(`^NAME.*\n$`)
		u.fails(group + " delete one").says(`there is no \S+/one`)
		u.fails(group + " update one").says(`there is no \S+/one in namespace`)
	}
}

func TestTriggerUpdateKeepsWhatIsOmitted(t *testing.T) {
	u := newUser(t)
	u.deploysHello("")
	u.runs("trigger http create web --function-name hello --hostname a.test --gateway traefik --cors-enable --basic-auth-secret users --tls-secret pair")
	u.runs("trigger http update web --path v2 --basic-auth-secret= --cors-enable=false --unset tls-secret").says(`Updating httptrigger/web in`).prints(`^http://a.test\n$`)
	u.hasSpec("HTTPTrigger", "web", `{"basic-auth-secret":"users","cors-enable":false,"function-name":"hello","gateway":"traefik","host-name":"a.test","path":"v2"}`)

	dir := u.folder("saved.json", "\ufeff{\"it's\": [1, 2]}\r\n")
	u.runs(`trigger cronjob create tick --function hello --schedule @daily -p {"old":1} --retry 2 --concurrency 3`)
	u.runs("trigger cronjob update tick --schedule @weekly --dryrun -o json").prints(`"@weekly"`, `"old": 1`, `delivery-concurrency": "3"`).omits("resourceVersion").omits("status")
	u.runs("trigger cronjob update tick --backoff-policy linear -f " + dir + "/saved.json")
	u.hasSpec("CronJobTrigger", "tick", `{"delivery":{"backoffPolicy":"linear","retry":2},"function-name":"hello","payload":{"it's":[1,2]},"schedule":"@daily"}`)

	u.runs("trigger kafka create orders" + kafkaFlags + "old=1")
	u.runs("trigger kafka update orders --function-selector a=b,a=c")
	u.runs("trigger kafka list").prints(`orders +(a=b,a in \(c\)|a in \(c\),a=b) +True`)
}

func TestTriggerCommandsRefuseBadInput(t *testing.T) {
	u := newUser(t)
	u.deploysHello("")
	u.runs("trigger cronjob create tick --function hello --schedule @daily")
	dir := u.folder("empty.json", "", "good.json", "{}")
	cron := "cronjob create bad --function hello --schedule @daily "
	for line, message := range map[string]string{
		"kinesis create bad --stream s":                    `needs --function-name, --aws-region, --secret;`,
		"kafka create bad --function-selector=":            `needs --trigger-topic, --function-selector`,
		"kafka create bad" + kafkaFlags + "a>1":            `compares numbers`,
		"kafka create bad" + kafkaFlags + "a=(":            `--function-selector: .*KEY=VALUE`,
		"kafka create bad -n absent" + kafkaFlags + "a=b":  `no namespace "absent"`,
		"http create bad --function-name absent":           `no function "absent"`,
		cron + "-p {a:1}":                                  `--payload: this is not JSON`,
		cron + `-p {"a":1}x`:                               `--payload: this is not JSON`,
		cron + `-p {"a":1,"a":2}`:                          `duplicate field "a"`,
		cron + "-f " + dir + "/empty.json":                 `--payload-from-file: this is not JSON`,
		cron + "-f " + dir + "/absent.json":                `no such file`,
		cron + "-p {} -f " + dir + "/good.json":            `do not go together`,
		cron + "--retry -1":                                `0 or more`,
		cron + "--backoff 5":                               `such as 500ms`,
		cron + "--concurrency 0":                           `whole number`,
		"cronjob create bad --function hello --schedule x": `spec.schedule`,
		"cronjob update tick --function absent":            `no function "absent"`,
		"cronjob update tick --unset schedule":             `can do without`,
		"cronjob update tick --unset colour":               `can do without`,
	} {
		u.fails("trigger " + line).says(message).prints(`^$`)
	}
	u.runs("trigger list").prints(`^TRIGGER.*\ncronjobtrigger/tick +@daily +function/hello .*\n$`)
}

func TestAnHTTPTriggerGetsAHostBelowItsFunctions(t *testing.T) {
	u := newUser(t)
	u.deploysHello("")
	out, wait := u.start(t.Context(), "trigger http create web --function-name hello")
	testenv.Eventually(t, out.stderr.holds("Waiting for function hello"))
	u.givesHello("hello.apps.example.com:8080")
	if code := wait(); code != 0 {
		t.Errorf("status %d\n%s", code, &out.stderr)
	}
	out.prints(`^http://web.hello.apps.example.com\n$`)

	u.givesHello("hello.svc.cluster.local")
	u.runs("trigger http create private --function-name hello").prints(`^http://private.hello.` + u.namespace + `.localhost\n$`)
}

func TestATriggerThatIsNotReadyIsSavedWithAWarning(t *testing.T) {
	u := newUser(t)
	u.runs("trigger kafka create away"+kafkaFlags+"a=b").says(`Warning: kafkatrigger/away is saved, but not ready: The broker refuses connections`, "`rouse describe kafkatrigger/away")
	u.runs("trigger kafka list").prints(`away .* False +0 +The broker refuses connections.\n$`)
	u.runs("trigger kafka create late" + kafkaFlags + "a=b").says(`late is ready`).omits("not ready")
}

func TestFunctionDeployWithASchedule(t *testing.T) {
	u := newUser(t)
	u.deploysHello("--schedule @hourly --dryrun").prints(`(?s)kind: Function\n.*\n---\n.*kind: CronJobTrigger\n`)
	u.fails("function deploy hello --runtime-image a --schedule often").says(`--schedule: .*spec.schedule`)
	u.hasNoFunction("hello")
	u.deploysHello("--schedule @hourly").says(`Created cronjobtrigger/hello`)
	u.hasSpec("CronJobTrigger", "hello", `{"function-name":"hello","schedule":"@hourly"}`)
}

func triggerYAML(kind, metadata, spec string) string {
	return fmt.Sprintf("---\napiVersion: %s\nkind: %s\nmetadata: {%s}\nspec: {%s}\n", emptyTrigger(kind).GetAPIVersion(), kind, metadata, spec)
}

var brokerAndTriggers = triggerYAML("Trigger", "name: behind", "subscriber: {ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: shop}}") +
	triggerYAML("PingSource", "name: late", "sink: {ref: {apiVersion: eventing.knative.dev/v1, kind: Broker, name: default}}") +
	triggerYAML("Broker", "name: default", "")

func TestApplyWaitsForTriggersAfterTheRest(t *testing.T) {
	u := newUser(t)
	all := u.typing(brokerAndTriggers + serviceYAML("shop", "one"))
	all.runs("apply -f -").prints(`^broker\S+ created\nservice\S+ created\ntrigger\S+ created\npingsource\S+ created\nhttp://shop\S+\n$`).
		says(`(?s)revision shop-00001 is ready.*broker/default is ready.*pingsource/late is ready`, `trigger/behind is ready`)
	all.runs("delete -f -").prints(`^pingsource\S+ deleted\ntrigger\S+ deleted\n`)
	u.hasNoTrigger("Broker", "default")

	u.typing(triggerYAML("Trigger", "name: a", "subscriber: {uri: 'http://127.0.0.1'}, filtre: {}")).fails(applyNow).says(`unknown field "spec.filtre"`)
	u.typing(triggerYAML("Trigger", "name: away", "subscriber: {uri: 'http://127.0.0.1'}")).fails("apply -f - --timeout 3s").
		says(`trigger away failed: The broker refuses connections`, "`rouse describe trigger/away")
}

func TestApplyIsLenientWithKubelessTriggers(t *testing.T) {
	u := newUser(t)
	u.deploysHello("")
	published := u.typing(triggerYAML("HTTPTrigger", `name: web, label: {a: b}, creationTimestamp: null, generation: 0, finalizers: [kubeless.io/httptrigger],
  ownerReferences: [{apiVersion: kubeless.io/v1beta1, kind: Function, name: hello, uid: elsewhere}]`,
		`function-name: hello, host-name: a.test, tls: false, tls-secret: "", ingress-enabled: true`) + "status: {}\n")
	out, wait := published.start(t.Context(), "apply -f -")
	testenv.Eventually(t, out.stderr.holds("Waiting for function hello"))
	u.givesHello("hello.localhost")
	if code := wait(); code != 0 {
		t.Errorf("status %d\n%s", code, &out.stderr)
	}
	out.prints(`web created\nhttp://a.test\n$`).says(`Warning: .*metadata.label`, `Warning: .*spec.ingress-enabled`)
	published.runs("apply -f -").prints(`web unchanged`)
	u.runs("describe httptrigger/web -o yaml").omits("elsewhere")
	published.runs("delete -f - --timeout 10s").prints(`web deleted`)
}

func TestListAndDescribeShowTriggers(t *testing.T) {
	u := newUser(t)
	u.runs("trigger list").prints(`^$`).says(`no triggers in namespace`)
	u.runs("trigger list -o json").prints(`"items": \[\]`)
	u.deploysHello("-l tier=a")
	u.typing(brokerAndTriggers + serviceYAML("shop", "one")).runs("apply -f -")
	u.runs("trigger cronjob create tick --function hello --schedule @daily")
	u.runs("trigger kafka create behind --secret login" + kafkaFlags + "tier=a")
	u.runs("trigger nats create other" + natsFlags + "tier=b")

	const state = ` +True +42 +5h ago: 500: \\x1b\[2Jboom\n`
	u.runs("trigger list").prints(`^TRIGGER +SOURCE +TARGET +READY +LAG +LAST ERROR\ncronjobtrigger/tick .*\nkafkatrigger/behind +orders +tier=a` + state +
		`natstrigger/other .*\ntrigger/behind +broker/default +service/shop` + state + `pingsource/late +\* \* \* \* \* +broker/default +True`)
	u.in("").runs("trigger list -A").prints(`^NAMESPACE`, u.namespace+` +cronjobtrigger/tick`)
	u.runs("trigger list --out yaml").prints(`(?m)^kind: List$`, `kind: PingSource`, `kind: KafkaTrigger`)

	u.runs("describe hello").prints(`cronjobtrigger/tick`, `kafkatrigger/behind .*`+state).omits("natstrigger").omits("service/shop")
	u.runs("describe shop").prints(`LAST ERROR\ntrigger/behind .*` + state + `$`)
	u.runs("describe broker/default").prints(`Ready +True`, `trigger/behind`, `pingsource/late`).omits("kafkatrigger")
	u.runs("describe kafka/behind").prints(`Name: +kafkatrigger/behind`, `Lag: +42`, `Last error: +5h ago`, `Ready +True`)
	u.fails("describe kafka/absent").says(`no kafkatrigger/absent`)

	u.runs("secret set login a=b")
	u.runs("secret delete login").says(`kafkatrigger/behind refers to secret login`)

	u.fails("delete shop queue/a").says(`names no trigger or broker`)
	u.service("shop")
	out := u.runs("delete hello cronjob/tick broker/default")
	if lines := strings.Fields(out.stdout.String()); lines[0] != "cronjobtrigger.kubeless.io/tick" || len(lines) != 6 {
		t.Errorf("the output is %q", lines)
	}
}

func TestLikelySlipsInATriggerAreRefusedOrWarnedOf(t *testing.T) {
	u := newUser(t)
	const nats = "url: 'nats://127.0.0.1:1', "
	for _, c := range [][3]string{
		{"HTTPTrigger", "function-name: a, basicAuthSecret: users", `write spec.basic-auth-secret`},
		{"CronJobTrigger", "function-name: a, schedule: '@daily', timezone: UTC", `write spec.timeZone`},
		{"NATSTrigger", nats + "topic: a, functionSelector: {function: a}", `under spec.functionSelector.matchLabels`},
		{"CronJobTrigger", "function-name: a, schedule: */5 * * * *", `quote`},
	} {
		u.typing(triggerYAML(c[0], "name: slip", c[1])).fails("apply -f - --wait=false").says(c[2])
	}
	for _, c := range [][3]string{
		{"HTTPTrigger", "function-name: a, path: 'users/:id'", `no parameters`},
		{"CronJobTrigger", "function-name: a, schedule: '0 12 * * ? *'", `the first is seconds`},
		{"NATSTrigger", nats + "topic: 'orders*'", `whole token`},
		{"KafkaTrigger", "brokers: ['127.0.0.1:1'], topic: a", `every Function`},
	} {
		u.typing(triggerYAML(c[0], "name: slip", c[1])).runs("apply -f - --wait=false").says(`Warning: .*` + c[2])
	}
}
