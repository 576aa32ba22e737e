//go:build linux

package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/testenv"
)

// functionOf returns the manifest of a Function. More are lines of its spec.
func functionOf(name, runtime, source string, more ...string) string {
	quoted, _ := json.Marshal(source)
	return fmt.Sprintf("apiVersion: kubeless.io/v1beta1\nkind: Function\nmetadata: {name: %s}\nspec:\n  runtime: %s\n  handler: main.handler\n  function: %s\n  %s\n",
		name, runtime, quoted, strings.Join(more, "\n  "))
}

func returning(expression string) string {
	return "import os, urllib.request\ndef handler(event, context):\n    return " + expression + "\n"
}

func pythonUser(t *testing.T) *user {
	t.Helper()
	testenv.Tool(t, "python3")
	return newUser(t)
}

func (u *user) storedFunction(name string) *functions.Function {
	u.t.Helper()
	fn := new(functions.Function)
	u.must(u.read(name, fn))
	return fn
}

func (u *user) untilAnswer(name, path, want string) {
	u.t.Helper()
	u.until(name+" answers "+want, func() bool {
		_, got := u.ask(u.url(name, path))
		return got == want
	})
}

// breaks applies a manifest that must fail, with the same words in the terminal and in the status.
func (u *user) breaks(name, manifest string, words ...string) {
	u.t.Helper()
	contains(u.t, u.fails(manifest, "rouse", "apply", "-f", "-"), words...)
	fn := u.storedFunction(name)
	equal(u.t, "the function has failed", fn.IsFailed(), true)
	contains(u.t, fn.Status.Condition(servingv1.ConditionReady).Message, words...)
}

func TestABadDeployLeavesThePreviousRevisionServing(t *testing.T) {
	t.Parallel()
	u := pythonUser(t)
	good := returning("'good'")
	u.apply(functionOf("shaky", "python", good))
	load := u.startLoad(2, u.url("shaky", "/"))

	u.breaks("shaky", functionOf("shaky", "python", "x = 1\ndef handler(event, context)\n"), `"main.py", line 2`, "SyntaxError")
	u.breaks("shaky", functionOf("shaky", "python", "def other(event, context): pass\n"), "handler", "main.py")
	u.breaks("shaky", functionOf("shaky", "python", good, "checksum: sha256:"+strings.Repeat("0", 64)), "checksum is sha256:")
	u.breaks("shaky", functionOf("shaky", "python", good, `deps: "--no-index\nabsent-package"`), "No matching distribution found for absent-package")
	u.breaks("shaky", functionOf("shaky", "python", "not an archive", "function-content-type: text+zip"), "not a zip archive")
	u.breaks("shaky", functionOf("shaky", "python2.7", "print 'hello'\n", "deployment: {spec: {template: {spec: {containers: [{env: [{name: PIP_NO_INDEX, value: '1'}]}]}}}}"),
		"SyntaxError", "python2.7 is retired")

	u.apply(functionOf("shaky", "python", returning("'mended'")))
	load.await("mended", 1)
	equal(t, "kinds of answer", len(load.finish()), 2)
}

func TestAKubelessManifestAsPublished(t *testing.T) {
	t.Parallel()
	u := pythonUser(t)
	const manifest = `
apiVersion: kubeless.io/v1beta1
kind: Function
metadata:
  name: exported
  label: {created-by: kubeless}
  finalizers: [kubeless.io/function]
  creationTimestamp: null
  generation: 1
spec:
  runtime: python
  handler: hello.main
  timeout: 30
  schedule: ""
  deps: ""
  function-content-type: base64
  function: aW1wb3J0IG9zCmRlZiBtYWluKGUsIGMpOiByZXR1cm4gb3BlbignL3Rva2VuL3ZhbHVlJykucmVhZCgpICsgb3MuZW52aXJvblsnRlVOQ19QT1JUJ10gKyBzdHIoYyk=
  deployment:
    metadata: {creationTimestamp: null}
    spec:
      strategy: {}
      template:
        spec:
          volumes: [{name: token-vol, secret: {secretName: token, defaultMode: 256}}]
          containers:
          - {name: "", resources: {limits: {cpu: "0", memory: 128Mi}}, volumeMounts: [{name: token-vol, mountPath: /token}]}
    status: {}
  service: {ports: [{name: http-function-port, port: 9000, targetPort: 8081}], type: ClusterIP}
  horizontalPodAutoscaler: {metadata: {creationTimestamp: null}, spec: {maxReplicas: 0, scaleTargetRef: {kind: "", name: ""}}}
status: {}
`
	_, err := u.try(manifest, "kubectl", "apply", "-f", "-", "--validate="+either("strict", "warn"))
	u.must(err)
	u.until("the Secret is missed", func() bool {
		return strings.Contains(u.storedFunction("exported").Status.Condition(servingv1.ConditionReady).Message, `Secret "token" does not exist`)
	})
	u.run("kubectl", "create", "secret", "generic", "token", "--from-literal", "value=hush")
	u.run("kubectl", "wait", "--for=condition=Ready", "--timeout=3m", "function/exported")
	contains(t, u.get("exported", "/"), "hush8081", "'function-name': 'main'", "'timeout': 30.0", "'memory-limit': '128Mi'")
	if built := u.storedFunction("exported").Status.Build; built.Toolchain != either(functions.ToolchainHost, functions.ToolchainImage) || !strings.HasPrefix(built.Version, "3.") {
		t.Errorf("the build is %+v", built)
	}

	u.apply(functionOf("caller", "python", returning("urllib.request.urlopen(event['extensions']['request'].headers['To']).read()")))
	for _, to := range []string{"exported." + u.namespace + ".svc.cluster.local:9000", "exported:8080", "exported"} {
		contains(t, u.get("caller", "/", "To", "http://"+to), "hush")
	}

	u.run("kubectl", "delete", "function", "exported", "--timeout=3m")
	u.until("the Service has gone", func() bool { return apierrors.IsNotFound(u.read("exported", new(servingv1.Service))) })
}

func TestAFunctionOwnsItsTemplateAndLeavesTheTraffic(t *testing.T) {
	t.Parallel()
	u := pythonUser(t)
	u.apply(functionOf("split", "python", returning("'one'")))
	u.apply(functionOf("split", "python", returning("'two'")))
	u.run("rouse", "rollback", "split")
	equal(t, "after a rollback", u.get("split", "/"), "one")
	u.apply(functionOf("split", "python", returning("'three'")))
	equal(t, "after a deploy to pinned traffic", u.get("split", "/"), "one")
	u.run("kubectl", "patch", "ksvc", "split", "--type=merge", "-p", `{"spec": {"traffic": [{"latestRevision": true, "percent": 100}]}}`)
	u.untilAnswer("split", "/", "three")

	contains(t, u.fails("", "kubectl", "patch", "ksvc", "split", "--type=merge", "-p", `{"spec": {"template": {"spec": {"timeoutSeconds": 9}}}}`), "belongs to the Function split")
	u.run("kubectl", "label", "function", "split", servingv1.VisibilityLabel+"=cluster-local")
	u.until("the function is private", func() bool { return u.status("split", "/") == http.StatusNotFound })
	u.run("kubectl", "label", "function", "split", servingv1.VisibilityLabel+"-")
	u.untilAnswer("split", "/", "three")
	u.run("kubectl", "delete", "ksvc", "split")
	u.until("the Service is back", func() bool { return u.read("split", new(servingv1.Service)) == nil && u.service("split").IsReady() })

	u.apply(ksvc("taken", plain))
	u.breaks("taken", functionOf("taken", "python", returning("'mine'")), "does not own")
	equal(t, "the Service in the way", u.get("taken", "/"), "Hello World!\n")
}

func TestACallThatTimesOutGets408AndItsInstanceIsReplaced(t *testing.T) {
	t.Parallel()
	testenv.Tool(t, "node")
	u := newUser(t)
	u.apply(functionOf("stuck", "node", `exports.handler = (event) => {
		const path = event.extensions.request.url;
		if (path === '/throw') throw new Error('no');
		while (path === '/spin');
		return process.env.HOSTNAME;
	}`, `timeout: "3"`))
	first := u.get("stuck", "/")
	equal(t, "a throw", u.status("stuck", "/throw"), http.StatusInternalServerError)
	equal(t, "the instance after a throw", u.get("stuck", "/"), first)
	equal(t, "an endless loop", u.status("stuck", "/spin"), http.StatusRequestTimeout)
	if u.get("stuck", "/") == first {
		t.Error("the instance was not replaced")
	}
	u.until("the stuck instance has gone", func() bool { return !strings.Contains(u.run("kubectl", "get", "pods"), first) })
}

func TestFunctionsSleepAndOutliveARestartWithNoNewBuild(t *testing.T) {
	t.Parallel()
	testenv.Tool(t, "python3")
	u := ownServer(t)
	u.apply(strings.Replace(functionOf("kept", "python", returning("'kept'")), "{name: kept}", "{name: kept, annotations: {autoscaling.knative.dev/window: 6s}}", 1))
	u.untilReplicas("kept-00001", 0)
	equal(t, "after a sleep", u.get("kept", "/"), "kept")
	before := u.storedFunction("kept")

	u.must(errors.Join(u.stop(), u.start()))
	equal(t, "after a restart", u.get("kept", "/"), "kept")
	u.apply(functionOf("later", "python", returning("'later'")))
	equal(t, "the version of the untouched Function", u.storedFunction("kept").ResourceVersion, before.ResourceVersion)

	u.must(errors.Join(u.stop(), os.RemoveAll(filepath.Join(u.data(), "functions")), u.start()))
	u.untilAnswer("kept", "/", "kept")
}
