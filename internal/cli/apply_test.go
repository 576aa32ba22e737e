package cli_test

import (
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/testenv"
)

// serviceYAML ends inside the template's spec, so that a test can add fields there.
func serviceYAML(name, image string, more ...string) string {
	text := fmt.Sprintf(`---
apiVersion: serving.knative.dev/v1
kind: Service
metadata:
  name: %s
spec:
  template:
    spec:
      containers: [{image: %s}]
`, name, image)
	for _, field := range more {
		text += "      " + field + "\n"
	}
	return text
}

func coreYAML(kind, metadata, rest string) string {
	return fmt.Sprintf("---\napiVersion: v1\nkind: %s\nmetadata: {%s}\n%s\n", kind, metadata, rest)
}

func (u user) kubectl(args string) string {
	u.Helper()
	cmd := exec.CommandContext(u.Context(), testenv.Tool(u, "kubectl"),
		append(strings.Fields(args), "--kubeconfig", kubeconfig, "--cache-dir", u.TempDir(), "-n", u.namespace)...)
	cmd.Stdin = strings.NewReader(u.stdin)
	out, err := cmd.CombinedOutput()
	if err != nil || strings.Contains(string(out), "Warning") {
		u.Fatalf("kubectl %s: %v\n%s", args, err, out)
	}
	return string(out)
}

func TestApplyCreatesUpdatesAndPrintsURLs(t *testing.T) {
	u := newUser(t)
	settings := coreYAML("ConfigMap", "name: shop", "data: {a: b}")
	u.typing(settings + serviceYAML("shop", "one")).runs("apply -f -").
		prints(`^configmap/shop created\nservice.serving.knative.dev/shop created\nhttp://shop\.` + u.namespace + `\.localhost\n$`).
		says(`in namespace ` + u.namespace + ` on https://127\.0\.0\.1:\d+`)
	u.typing(settings + serviceYAML("shop", "one")).runs("apply -f -").prints(`^configmap/shop unchanged\n\S+ unchanged\n`)
	u.typing(serviceYAML("shop", "two")).runs("apply -f -").prints(`shop configured`).says(`shop-00002 is ready`).omits("pinned")
}

func TestApplyReadsFilesFromAnyEditor(t *testing.T) {
	u := newUser(t)
	windows := "\uFEFF" + strings.ReplaceAll("# a comment\n---\n---\n# another\n"+coreYAML("ConfigMap", "name: a", "data:\n  text: |\n    one\n    two")+"---\n", "\n", "\r\n")
	dir := u.folder("a.yaml", windows, "empty.yml", "", "notes.txt", "not a manifest",
		"b.json", "\uFEFF"+`{"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "b"}}]}`)
	u.typing(strings.ReplaceAll(coreYAML("ConfigMap", "name: c", "")+coreYAML("ConfigMap", "name: d", ""), "\n", "\r")).runs("apply -f " + dir + " -f -").
		prints(`^configmap/a created\nconfigmap/b created\nconfigmap/c created\nconfigmap/d created\n$`)
	var stored corev1.ConfigMap
	if u.must(u.get("a", &stored)); stored.Data["text"] != "one\ntwo\n" {
		t.Errorf("the text is %q", stored.Data["text"])
	}
}

func TestApplyBuildsAKustomization(t *testing.T) {
	u := newUser(t)
	dir := u.folder("shop.yaml", serviceYAML("shop", "one"), "kustomization.yaml",
		"apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\nnamePrefix: eu-\nresources: [shop.yaml]\n")
	u.fails("apply -f " + dir).says(`give its folder to -k`)
	u.runs("apply -k " + dir).prints(`http://eu-shop\.`)
	u.runs("delete -k " + dir).prints(`eu-shop deleted`)
}

func TestAnInvalidManifestChangesNothing(t *testing.T) {
	u := newUser(t)
	u.typing(serviceYAML("old", "one") + coreYAML("Secret", "name: old", "stringData: {key: hunter2}")).runs("apply -f -")
	for _, c := range []struct{ manifest, message string }{
		{serviceYAML("new", "one", "containerConcurrency: -1"), `standard input: service.serving.knative.dev/new: .*spec.template.spec.containerConcurrency`},
		{serviceYAML("new", "one", "colour: red"), `unknown field "spec.template.spec.colour"`},
		{serviceYAML("old", "two", "colour: red"), `/old: unknown field "spec.template.spec.colour"`},
		{coreYAML("Secret", "name: old", "stringData: {key: hunter2}\ncolour: red"), `secret/old: unknown field "colour"`},
		{coreYAML("ConfigMap", "name: new, annotations: {count: 1}", ""), `metadata.annotations .* in quotes`},
		{coreYAML("ConfigMap", "name: new", "data: {count: 1}"), `data .* in quotes`},
		{coreYAML("ConfigMap", "name: new, namespace: 7", ""), `metadata.namespace .* in quotes`},
		{coreYAML("ConfigMap", "name: new, namespace: other", ""), `belongs to namespace other`},
		{coreYAML("ConfigMap", "name: bystander", ""), `already defined`},
		{coreYAML("ConfigMap", "", ""), `has no name`},
		{coreYAML("Gadget", "name: new", ""), `no kind Gadget in v1`},
		{"---\nkind: Service\nmetadata: {name: new}", `no valid apiVersion`},
		{coreYAML("Secret", "name: new", "stringData:\n  key: hunter2\n  key: other"), `standard input: line 12 repeats the key "key" of line 11`},
		{"apiVersion: v1\nkind: Secret\nmetadata: {name: new}", `"apiVersion".*--- between`},
		{coreYAML("ConfigMap", "name: new", "data: {a: caf\xe9}"), `save it as UTF-8`},
		{"---\nkind: [", `standard input.*line`},
		{"---\njust words", `standard input`},
	} {
		u.typing(coreYAML("ConfigMap", "name: bystander", "") + c.manifest).fails("apply -f -").prints(`^$`).says(c.message).omits("hunter2")
		if err := u.get("bystander", &corev1.ConfigMap{}); !apierrors.IsNotFound(err) {
			t.Fatalf("the valid object beside\n%s\nwas applied (%v)", c.manifest, err)
		}
	}
	u.typing("# nothing\n").fails("apply -f -").says(`no objects`)
	u.fails("apply -f absent.yaml").says(`absent.yaml.* does not exist`)
	u.typing(`{"kind": "A"} {"kind": "B", "kind": "C"}`).fails("apply -f -").says(`duplicate field "kind"`)
	u.fails("apply").says(`-f`)
	u.in("absent").typing(serviceYAML("new", "one")).fails("apply -f -").says(`no namespace "absent"`)
}

func TestApplyChecksObjectsInANamespaceThatItCreates(t *testing.T) {
	u := newUser(t)
	name := u.namespace + "-new"
	files := func(field string) string {
		// The name is also taken in the namespace default, where the dry run happens.
		return strings.Replace(serviceYAML("shop", "one", field), "name: shop", "name: shop\n  namespace: "+name, 1) +
			coreYAML("ConfigMap", "name: "+name+", namespace: "+name, "") + coreYAML("Namespace", "name: "+name, "")
	}
	u = u.in("")
	u.typing(coreYAML("ConfigMap", "name: "+name, "")).runs("apply -f -").says(`namespace default`)
	u.typing(files("containerConcurrency: -1")).fails("apply -f -").says(`containerConcurrency`)
	if err := u.get(name, &corev1.Namespace{}); !apierrors.IsNotFound(err) {
		t.Fatalf("the namespace was created (%v)", err)
	}
	u.typing(files("containerConcurrency: 1")).runs("apply -f -").prints(`^namespace/`+name+` created`, `http://shop\.`+name).says(`namespace ` + name)
	u.typing(files("")).runs("delete -f -").prints(`namespace/` + name + ` deleted\n$`)
}

func TestApplyShowsEachWarningOnce(t *testing.T) {
	u := newUser(t)
	out := u.typing(serviceYAML("shop", "one", "nodeSelector: {disk: ssd}")).runs("apply -f -").says(`Warning: \S+/shop: spec.template.spec.nodeSelector`)
	if n := strings.Count(out.stderr.String(), "Warning"); n != 1 {
		t.Errorf("%d warnings in\n%s", n, &out.stderr)
	}
}

func TestApplyWaits(t *testing.T) {
	u := newUser(t)
	u.typing(serviceYAML("cart", "slow") + serviceYAML("shop", "broken")).fails("apply -f -").says(`service shop failed: the program exited with status 3`)
	// The failure of the older generation is not this one's.
	u.typing(serviceYAML("shop", "mended")).runs("apply -f -").prints(`http://shop`)
	u.typing(serviceYAML("cart", "slow")).fails("apply -f - --timeout 50ms").says(`cart is not ready after 50ms`)
	u.typing(serviceYAML("cart", "slow")).runs("apply -f - --wait=false").prints(`^\S+ unchanged\n$`)

	out, wait := u.typing(serviceYAML("cart", "slow")).start(t.Context(), "apply -f -")
	testenv.Eventually(t, out.stderr.holds("cart: pulling the image"))
	u.runs("delete cart")
	if code := wait(); code != 1 {
		t.Errorf("status %d", code)
	}
	out.says(`cart was deleted meanwhile`)
}

func TestApplyTakesTurnsWithKubectl(t *testing.T) {
	rouse := func(u user) string { return u.runs("apply -f -").stdout.String() }
	kubectl := func(u user) string { return u.kubectl("apply -f -") }
	for name, tools := range map[string][2]func(user) string{"rouse first": {rouse, kubectl}, "kubectl first": {kubectl, rouse}} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			full := coreYAML("ConfigMap", "name: shop, labels: {a: b}", "data: {kept: a, dropped: b}") + serviceYAML("shop", "one", "containerConcurrency: 5")
			tools[0](u.typing(full))
			if out := tools[1](u.typing(full)); !strings.Contains(out, "configmap/shop unchanged") {
				t.Errorf("the same file gave\n%s", out)
			}
			u.kubectl("annotate configmap shop by=hand")
			tools[1](u.typing(coreYAML("ConfigMap", "name: shop", "data: {kept: a}") + serviceYAML("shop", "one")))

			var stored corev1.ConfigMap
			if u.must(u.get("shop", &stored)); len(stored.Data) != 1 || len(stored.Labels) != 0 || stored.Annotations["by"] != "hand" {
				t.Errorf("the ConfigMap is %v", &stored)
			}
			if limit := *u.service("shop").Spec.Template.Spec.ContainerConcurrency; limit != 0 {
				t.Errorf("containerConcurrency is still %d", limit)
			}
		})
	}
}

func TestApplyRemovesAKeyThatLeavesStringData(t *testing.T) {
	u := newUser(t)
	u.typing(coreYAML("Secret", "name: keys", "stringData: {kept: a, dropped: b}")).runs("apply -f -")
	u.typing(coreYAML("Secret", "name: keys", "stringData: {kept: c}")).runs("apply -f -")
	var stored corev1.Secret
	if u.must(u.get("keys", &stored)); len(stored.Data) != 1 || string(stored.Data["kept"]) != "c" {
		t.Errorf("the data is %q", stored.Data)
	}
}

func TestAListingCanBeAppliedAgain(t *testing.T) {
	u := newUser(t)
	u.runs("deploy shop --env A=b")
	saved := u.runs("list -o yaml").stdout.String()
	u.runs("delete shop")
	u.typing(saved).runs("apply -f -").prints(`shop created`, `http://shop`)
	u.must(u.get("shop-00001", &servingv1.Revision{}))
}

func TestADryRunPrintsTheObjectsAndChangesNothing(t *testing.T) {
	u := newUser(t)
	u.typing(serviceYAML("eu-shop", "one")).runs("apply -f -")
	dir := u.folder("shop.yaml", serviceYAML("shop", "two"), "kustomization.yaml", "namePrefix: eu-\nresources: [shop.yaml]\nconfigMapGenerator: [{name: a}]")
	printed := u.runs("apply --dry-run -k "+dir).prints(`name: eu-shop\n`, `image: two`).
		says(`configmap/eu-a-\w+ would be created`, `eu-shop would be configured`).stdout.String()
	u.typing(printed).runs("apply --dry-run=client -f - --kubeconfig absent").prints(`^` + regexp.QuoteMeta(printed) + `$`)
	u.typing(serviceYAML("new", "one", "colour: red")).fails("apply --dry-run -f -").prints(`colour: red`).says(`unknown field`)
	u.fails("apply --dry-run=yes -k " + dir).says(`server or client`)
	if left := u.kubectl("get configmaps -o name"); strings.Contains(left, "eu-a") || u.service("eu-shop").Generation != 1 {
		t.Errorf("something changed; the ConfigMaps are %q", left)
	}
}

func TestAFailedServiceGetsAMomentToRecover(t *testing.T) {
	u := newUser(t)
	u.typing(serviceYAML("shop", "broken")).fails("apply -f -").omits("recover")
	u = u.typing(serviceYAML("shop", "broken") + coreYAML("Secret", "name: lacking", ""))
	u.fails("apply -f -").says(`service shop failed: the program exited`)

	out, wait := u.start(t.Context(), "apply -f -")
	testenv.Eventually(t, out.stderr.holds("to recover"))
	svc := u.service("shop")
	svc.Status.Set(servingv1.Condition{Type: servingv1.ConditionReady, Status: corev1.ConditionTrue})
	u.must(api.Status().Update(t.Context(), svc))
	if code := wait(); code != 0 {
		t.Errorf("status %d\n%s", code, &out.stderr)
	}
}
