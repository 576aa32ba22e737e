//go:build linux

package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

func greeting(name, target string) string {
	return ksvc(name, "{spec: {containers: [{image: APP, env: [{name: TARGET, value: '"+target+"'}]}]}}")
}

func (u *user) kubectlApply(name, manifest string, flags ...string) {
	u.t.Helper()
	_, err := u.try(manifest, "kubectl", append([]string{"apply", "-f", "-"}, flags...)...)
	u.must(err)
	u.run("kubectl", "wait", "--for=condition=Ready", "--timeout=3m", "ksvc/"+name)
}

func TestUpdateAndCanaryWithKubectl(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.kubectlApply("greeter", greeting("greeter", "World"))
	equal(t, "first answer", u.get("greeter", "/"), "Hello World!\n")
	u.kubectlApply("greeter", greeting("greeter", "Knative"))
	equal(t, "answer after the update", u.get("greeter", "/"), "Hello Knative!\n")

	u.kubectlApply("greeter", greeting("greeter", "Knative")+`  traffic:
  - {tag: stable, revisionName: greeter-00001, percent: 90}
  - {tag: candidate, revisionName: greeter-00002, percent: 10}
`)
	equal(t, "stable tag", u.get("stable-greeter", "/"), "Hello World!\n")
	equal(t, "candidate tag", u.get("candidate-greeter", "/"), "Hello Knative!\n")
	candidate := 0
	for range 1000 {
		candidate += strings.Count(u.get("greeter", "/"), "Knative")
	}
	if candidate < 45 || candidate > 165 { // six standard deviations
		t.Errorf("the candidate got %d of 1000 requests, want about 100", candidate)
	}
	contains(t, u.run("kubectl", "get", "ksvc"), "LATESTREADY", "greeter-00002", u.url("greeter", ""))
	contains(t, u.run("kubectl", "describe", "ksvc", "greeter"), u.url("stable-greeter", ""), `Created Route "greeter"`)
	contains(t, u.run("kubectl", "explain", "ksvc.spec.traffic.percent"), "from 0 to 100")

	u.kubectlApply("greeter", greeting("greeter", "Knative"))
	equal(t, "a dropped tag", u.status("stable-greeter", "/"), http.StatusNotFound)
	u.until("the tag's core Service is gone", func() bool { return apierrors.IsNotFound(u.read("stable-greeter", &corev1.Service{})) })
}

func TestEditDiffServerSideApplyAndDelete(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.kubectlApply("edited", greeting("edited", "One"), "--server-side")
	contains(t, u.fails(greeting("edited", "Two"), "kubectl", "diff", "--server-side", "-f", "-"), "-          value: One", "+          value: Two")
	_, err := u.try(greeting("edited", "One"), "kubectl", "diff", "--server-side", "-f", "-")
	u.must(err)
	u.kubectlApply("edited", greeting("edited", "Two"), "--server-side")
	equal(t, "answer", u.get("edited", "/"), "Hello Two!\n")

	editor := filepath.Join(t.TempDir(), "editor")
	u.must(os.WriteFile(editor, []byte("s/value: Two/value: Three/"), 0o600))
	edit := u.command("kubectl", "edit", "ksvc/edited")
	edit.Env = append(edit.Env, "KUBE_EDITOR=sed -i -f "+editor)
	u.must(edit.Run())
	u.run("kubectl", "wait", "--for=condition=Ready", "--timeout=3m", "ksvc/edited")
	equal(t, "answer after the edit", u.get("edited", "/"), "Hello Three!\n")
	equal(t, "latest revision", u.service("edited").Status.LatestReadyRevisionName, "edited-00003")

	u.run("kubectl", "delete", "ksvc/edited")
	u.until("all of the service is gone", func() bool {
		return u.run("kubectl", "get", "all", "-o", "name") == "" && u.programs("edited-00003") == 0
	})
	equal(t, "status", u.status("edited", "/"), http.StatusNotFound)
}

func TestInvalidManifestChangesNothing(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	wrong := ksvc("second", "{spec: {containerConcurrency: -1, containers: [{image: APP}]}}")
	contains(t, u.fails(ksvc("first", plain)+"---\n"+wrong, "rouse", "apply", "-f", "-"), "spec.template.spec.containerConcurrency")
	contains(t, u.fails(wrong, "kubectl", "apply", "-f", "-"), "spec.template.spec.containerConcurrency")
	var services servingv1.ServiceList
	u.must(u.client.List(t.Context(), &services, client.InNamespace(u.namespace)))
	equal(t, "services", len(services.Items), 0)
}
