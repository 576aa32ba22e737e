package apiserver_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rouse.dev/rouse/internal/datadir"
	"rouse.dev/rouse/internal/testenv"
)

const manifest = `
apiVersion: test.rouse.dev/v1
kind: Widget
metadata: {name: one}
spec: {colour: red}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: one}
data: {colour: red}
---
apiVersion: v1
kind: Service
metadata: {name: one, labels: {colour: red}}
spec:
  ports: [{name: http, port: 80}]
`

// kubectl runs the real program in a namespace of its own.
type kubectl struct {
	t                     *testing.T
	path, home, namespace string
}

func newKubectl(t *testing.T) kubectl {
	k := kubectl{t, testenv.Tool(t, "kubectl"), t.TempDir(), namespace(t)}
	editor := "#!/bin/sh\nsed 's/colour: red/colour: green/' \"$1\" >\"$1.new\" && mv \"$1.new\" \"$1\"\n"
	must(t, os.WriteFile(filepath.Join(k.home, "editor"), []byte(editor), 0o700))
	return k
}

// try returns an error unless the command exits with code and its output matches every pattern.
func (k kubectl) try(stdin, args string, code int, patterns ...string) error {
	cmd := exec.CommandContext(k.t.Context(), k.path, append([]string{"-n", k.namespace}, strings.Fields(args)...)...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + k.home, "KUBECONFIG=" + datadir.Kubeconfig(sharedDir), "KUBE_EDITOR=" + filepath.Join(k.home, "editor")}
	cmd.Stdin = strings.NewReader(stdin)
	out, err := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code || regexp.MustCompile(`(?m)^[EW]\d{4} `).Match(out) {
		return fmt.Errorf("kubectl %s: %w\n%s", args, err, out)
	}
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).Match(out) {
			return fmt.Errorf("kubectl %s: no %q in\n%s", args, pattern, out)
		}
	}
	return nil
}

func (k kubectl) feed(stdin, args string, code int, patterns ...string) {
	k.t.Helper()
	if err := k.try(stdin, args, code, patterns...); err != nil {
		k.t.Error(err)
	}
}

func (k kubectl) run(args string, patterns ...string) {
	k.t.Helper()
	k.feed("", args, 0, patterns...)
}

func TestKubectlDiscoversAndExplains(t *testing.T) {
	k := newKubectl(t)
	k.run("version", `Server Version: v1\.\d+\.0\+rouse\.v0\.1\.0\.dirty\.test`)
	k.run("api-resources", `widgets +wd +test.rouse.dev/v1 +true +Widget`, `configmaps +cm +v1`, `namespaces +ns +v1 +false`, `customresourcedefinitions`)
	k.run("explain wd.spec.colour", "The paint on the widget")
	k.run("explain wd.spec.colour --output plaintext-openapiv2", "The paint on the widget")
	k.run("explain service.spec.ports", "targetPort")
	k.run("explain secret --recursive", "stringData", "ownerReferences")
	k.run("explain apiservice", "APIService")
}

func TestKubectlManagesObjects(t *testing.T) {
	k := newKubectl(t)
	k.feed(manifest, "apply --dry-run=server -f -", 0, "server dry run")
	k.run("get all,cm", "No resources found")
	k.feed(manifest, "apply -f -", 0, "widget.test.rouse.dev/one created", "configmap/one created", "service/one created")
	k.feed(manifest, "apply -f -", 0, `^(\S+ unchanged\n){3}$`)
	k.feed(strings.ReplaceAll(manifest, "\ndata:", "\ndada:"), "apply -f -", 1, `unknown field "dada"`)
	k.run("create secret generic pass --from-literal=k=v", "created")
	k.run("create secret docker-registry pull --docker-server=r --docker-username=u --docker-password=p", "created")

	k.run("get all", `service/one +ClusterIP +<none> +<none> +80/TCP +\d+s`, `widget.test.rouse.dev/one +red`)
	k.run("get cm", `NAME +DATA +AGE\none +1 `)
	k.run("get secrets --chunk-size=1", `pass +Opaque +1`, `pull +kubernetes.io/dockerconfigjson`)
	k.run("get ns", `default +Active`, `knative-serving +Active`)
	k.run("get cm one -o yaml", "apiVersion: v1\n", "kind: ConfigMap")

	w := check(widgetsIn(admin, k.namespace).Get(t.Context(), "one", metav1.GetOptions{}))
	check(core.CoreV1().Events(k.namespace).Create(t.Context(), &corev1.Event{
		ObjectMeta: named("one.1"), Type: "Normal", Reason: "Painted", Message: "two coats",
		InvolvedObject: corev1.ObjectReference{APIVersion: "test.rouse.dev/v1", Kind: "Widget", Namespace: k.namespace, Name: "one", UID: w.GetUID()},
	}, metav1.CreateOptions{}))
	k.run("get events", `Normal +Painted +widget/one +two coats`)
	k.run("events --for widget/one", "two coats")
	k.run("describe wd one", `Colour: +red`, "two coats")
	k.run("describe cm,svc,secret", `Port: +http +80/TCP`, `k: +1 bytes`, `colour:\n----\nred`)
	k.run("describe ns default", `Status: +Active`)

	k.feed(manifest, "diff -f -", 0, `^$`)
	k.run("edit wd/one cm/one svc/one", `^(\S+ edited\n){3}$`)
	k.feed(manifest, "diff -f -", 1, `- +colour: green\n\+ +colour: red`)
	k.feed(manifest, "apply --server-side -f -", 1, "conflict")
	k.feed(manifest, "apply --server-side --force-conflicts -f -", 0, `(\S+ serverside-applied\n){3}`)
	k.run(`patch svc one -p {"spec":{"ports":[{"name":"tls","port":443}]}}`, "patched")
	k.run("get svc one", "443/TCP", "80/TCP")
	k.run(`patch wd one --subresource=status --type=merge -p {"status":{"conditions":[{"type":"Ready","status":"True"}]}}`)
	k.run("wait --for=condition=Ready wd/one", "condition met")
	k.run("wait --for=jsonpath={.data.colour}=red cm/one", "condition met")
	k.feed(manifest, "delete -f -", 0, `^(.* deleted.*\n){3}$`)
	k.run("get all,cm", "No resources found")
}

func TestUsersOwnCRDComesAndGoes(t *testing.T) {
	k := newKubectl(t)
	rename := strings.NewReplacer("test.rouse.dev", "example.com", "idget", "ombat", "[wd]", "[wb]", "[all]", "[]")
	crd := rename.Replace(string(check(os.ReadFile("testdata/widgets.yaml"))))
	k.feed(crd, "apply -f -", 0, "created")
	testenv.Eventually(t, func() error { return k.try("", "explain wombats.spec", 0, "The paint on the wombat") })
	testenv.Eventually(t, func() error { return k.try("", "get apiservices", 0, `v1.example.com +Local +True`) })
	k.run("get wb", "No resources found")
	k.feed(crd, "delete -f -", 0, "deleted")
	testenv.Eventually(t, func() error { return k.try("", "get apiservice v1.example.com", 1, "NotFound") })
}

func TestExtensionServerIsRefused(t *testing.T) {
	newKubectl(t).feed(`
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.metrics.example.com}
spec: {group: metrics.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: default, name: metrics}}
`, "create -f -", 1, "need a Kubernetes cluster")
}
