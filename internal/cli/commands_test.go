package cli_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/cli"
	"rouse.dev/rouse/internal/image/pack"
	"rouse.dev/rouse/internal/logs"
	"rouse.dev/rouse/internal/testenv"
)

func TestListAndDescribe(t *testing.T) {
	u := newUser(t)
	u.runs("list").prints(`^$`).says(`no services in namespace ` + u.namespace)
	u.runs("list -o json").prints(`"items": \[\]`)
	u.deploys("one", "broken")
	u.runs("list").prints(`^NAME +URL.*\nshop +http://shop\S+ +shop-00001 +\S+ +False +RevisionFailed\n$`)
	u.in("").runs("list -A").prints(`^NAMESPACE`, u.namespace+` +shop`)
	u.fails("list -o xml").says(`json and yaml`)

	var list servingv1.ServiceList
	u.must(json.Unmarshal([]byte(u.runs("list -o json").stdout.String()), &list))
	if len(list.Items) != 1 || list.Items[0].Kind != "Service" {
		t.Errorf("the list is %+v", list)
	}
	u.runs("describe shop").prints(`URL: +http://shop\.`, `Ready +False +RevisionFailed +the program exited`, `100% +shop-00001`,
		`shop-00002 +False +1/2 +\S+ +broken +the program exited.*\nshop-00001 +True +1/2 +\S+ +one`)
	u.runs("describe shop -o yaml").prints(`(?m)^kind: Service$`)
	u.fails("describe absent").says(`no service "absent" in namespace ` + u.namespace)
}

func TestDeleteWaitsUntilNothingIsLeft(t *testing.T) {
	u := newUser(t)
	u.runs("deploy shop")
	u.runs("deploy cart")
	u.fails("delete shop absent cart").prints(`shop deleted`, `cart deleted`).says(`no \S+/absent`, `namespace `+u.namespace+` on https://`)
	for _, err := range []error{u.get("shop", &servingv1.Service{}), u.get("cart-00001", &servingv1.Revision{})} {
		if !apierrors.IsNotFound(err) {
			t.Errorf("an object is left (%v)", err)
		}
	}
	u.runs("delete shop --ignore-not-found").prints(`^$`)
	u.fails("delete").says(`names of services`)
	u.fails("delete shop -f -").says(`in one way`)

	held := u.typing(coreYAML("ConfigMap", "name: held, finalizers: [example.com/hold]", ""))
	held.runs("apply -f -")
	held.fails("delete -f - --timeout 100ms").says(`configmap/held is still there`)
	held.fails("apply -f -").says(`being deleted`)
	held.runs("delete -f - --wait=false")
	u.must(u.get("held", &corev1.ConfigMap{}))
}

func (u user) writesLog(revision, text string) {
	source := logs.Source{Namespace: u.namespace, Service: "shop", Revision: revision, Instance: revision + "-a", Container: "main"}
	logStore.Copy(source, "stdout", strings.NewReader(text))
}

func TestLogs(t *testing.T) {
	u := newUser(t)
	u.fails("logs shop").says(`no service "shop"`)
	u.fails("logs shop -f").says(`no service "shop"`)
	u.deploys("one", "two")
	u.runs("logs shop").prints(`^$`).says(`no lines`)

	u.writesLog("shop-00001", "a\nb\n")
	u.writesLog("shop-00002", "c\n")
	u.runs("logs shop --since 1h").prints(`^a\nb\nc\n$`)
	u.runs("logs shop --tail 2").prints(`^b\nc\n$`)
	u.runs("logs shop --revision shop-00001 --tail 1 --prefix").prints(`^\d{4}-\S+ shop-00001-a/main b\n$`)
	u.fails("logs shop --revision absent").says(`no revision "absent"`)
	u.fails("logs shop --tail -2").says(`0 or more`)

	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	out, wait := u.start(ctx, "logs shop -f --tail 1")
	testenv.Eventually(t, out.stdout.holds("c\n"))
	u.writesLog("shop-00002", "d\n")
	testenv.Eventually(t, out.stdout.holds("d\n"))
	interrupt()
	if code := wait(); code != 0 {
		t.Errorf("status %d after an interrupt", code)
	}
	out.prints(`^c\nd\n$`).says(`^$`)
}

func TestImages(t *testing.T) {
	testenv.Root(t) // unpacking a layer sets its files' owners
	u := newUser(t)
	var archive bytes.Buffer
	u.must(pack.Binary(&archive, "dev.local/shop:1", filepath.Join(u.folder("app", "program"), "app"), pack.Options{}))
	dir := u.folder("shop.tar", archive.String())

	u.runs("image load " + filepath.Join(dir, "shop.tar")).prints(`^dev.local/shop:1\n$`).says(`on https://`)
	u.typing(archive.String()).runs("image load - --name dev.local/cart").prints(`^dev.local/cart:latest\n$`)
	u.runs("image list").prints(`dev.local/shop:1 +sha256:\w{12} +\S+MiB +loaded`)
	u.runs("image list -o yaml").prints(`- dev.local/cart:latest`)
	u.runs("image prune").prints(`^$`).says(`Removed 0 images`, `Kept 2 images`)

	u.typing(strings.Repeat("not an archive", 1<<20)).fails("image load -").says(`cannot load the archive`)
	u.fails("image load " + dir).says(`is a folder`)
	u.fails("image load absent.tar").says(`no such file`)
}

func TestAServerThatCannotBeUsedIsExplained(t *testing.T) {
	u := newUser(t)
	listener := check(net.Listen("tcp", "127.0.0.1:0"))
	u.must(listener.Close())
	text := string(check(os.ReadFile(kubeconfig)))
	dir := u.folder("empty", "",
		"stopped", regexp.MustCompile(`server: .*`).ReplaceAllString(text, fmt.Sprint("server: https://", listener.Addr())),
		"foreign", regexp.MustCompile(`certificate-authority-data: .*`).ReplaceAllString(text, ""))
	u = u.typing(serviceYAML("shop", "one"))
	for _, command := range []string{"list", "apply -f -", "deploy shop", "delete shop", "logs shop", "traffic shop", "image list"} {
		u.fails(command + " --kubeconfig " + dir + "/stopped").says("cannot reach the server at .*refused.*`rouse up`")
	}
	u.fails("list --kubeconfig " + dir + "/foreign").says(`does not fit the server`)
	u.fails("list --kubeconfig " + dir + "/empty").says(`no server is named`)
	u.fails("list --kubeconfig " + dir + "/absent").says(`no such file`)
	u.fails("list --context absent").says(`"absent"`)
}

func TestHelpAndCompletion(t *testing.T) {
	u := newUser(t)
	rouse := func(want int, line string) *result {
		t.Helper()
		out := &result{T: t}
		if code := cli.RunAs(t.Context(), "rouse", strings.Fields(line), nil, &out.stdout, &out.stderr); code != want {
			t.Errorf("rouse %s: status %d\n%s", line, code, &out.stderr)
		}
		return out
	}
	for _, command := range []string{"apply", "delete", "deploy", "describe", "image load", "image list", "image prune", "list", "logs", "rollback", "traffic",
		"restart", "domain", "domain add", "domain list", "domain delete", "secret", "secret set", "secret registry", "secret tls", "secret list", "secret delete",
		"function", "function deploy", "function update", "function call", "function list", "function describe", "function logs", "function top", "function delete",
		"autoscale", "autoscale create", "autoscale list", "autoscale delete", "get-server-config",
		"trigger", "trigger list", "trigger http", "trigger cronjob create", "trigger kafka update", "trigger nats list", "trigger kinesis delete",
		"deadletters", "deadletters list", "deadletters show", "deadletters replay", "deadletters purge"} {
		rouse(0, command+" --help").prints(`Examples:\n  rouse ` + command)
	}
	rouse(1, "image lode").says(`unknown command "lode"`)
	rouse(0, "completion bash").prints(`__start_rouse`)
	u.runs("deploy shop")
	rouse(0, "__complete logs --kubeconfig "+kubeconfig+" -n "+u.namespace+" s").prints(`^shop\n`)
}
