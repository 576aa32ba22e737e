//go:build linux

package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
)

// teammate returns a user who has nothing but a new kubeconfig for u's namespace.
func (u *user) teammate(name string, flags ...string) *user {
	u.t.Helper()
	s := &server{dir: u.t.TempDir(), address: u.address, client: u.client}
	s.config = filepath.Join(s.dir, "kubeconfig")
	u.must(os.WriteFile(s.config, []byte(u.run("rouse", append([]string{"kubeconfig", "create", name}, flags...)...)), 0o600))
	return &user{u.t, s, u.namespace}
}

func TestATeammateWorksInOneNamespaceUntilRevoked(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	editor, viewer := u.teammate("pipeline"), u.teammate("support", "--role", "view", "--duration", "1h")
	contains(t, strings.Join(strings.Fields(u.run("rouse", "kubeconfig", "list")), " "), "pipeline edit in 29d", "support view in 59m")
	contains(t, u.fails("", "rouse", "kubeconfig", "create", "support"), "exists", "revoke support")
	contains(t, u.fails("", "rouse", "kubeconfig", "create", "x", "--role", "edti"), "no ClusterRole")
	contains(t, u.fails("", "rouse", "kubeconfig", "create", "x", "--duration", "9m59s"), "from 10m")
	contains(t, u.fails("", "rouse", "kubeconfig", "create", "x", "--duration", "8760h1s"), "to 8760h")
	contains(t, u.fails("", "rouse", "kubeconfig", "create", "x", "-n", "nowhere"), "nowhere")
	equal(t, "what a failed create leaves", u.run("rouse", "kubeconfig", "list", "-n", "nowhere"), "")

	source := filepath.Join(t.TempDir(), "greet.py")
	u.must(os.WriteFile(source, []byte("def handler(event, context):\n    return 'Hello'\n"), 0o644))
	editor.run("rouse", "secret", "set", "db", "PASSWORD=hunter2")
	editor.run("rouse", "deploy", source)
	editor.run("rouse", "deploy", appImage, "--name", "shop", "--env-from-secret", "db")
	editor.run("rouse", "trigger", "cronjob", "create", "tick", "--function", "greet", "--schedule", "0 0 1 1 *")
	editor.apply(ksvc("other", plain))
	editor.run("rouse", "restart", "shop")
	editor.run("rouse", "traffic", "shop", "@latest=100")
	contains(t, editor.run("rouse", "function", "call", "greet"), "Hello")
	u.get("shop", "/log?text=noted")
	u.until("the viewer sees the line", func() bool { return strings.Contains(viewer.run("rouse", "logs", "shop"), "noted") })
	for _, command := range []string{"list", "describe shop", "function list", "function top", "trigger list", "domain list", "deadletters list"} {
		viewer.run("rouse", strings.Fields(command)...)
	}
	for _, command := range []string{"deploy --name more " + source, "secret list", "delete shop", "function call greet"} {
		contains(t, viewer.fails("", "rouse", strings.Fields(command)...), "forbidden")
	}
	contains(t, viewer.fails("", "kubectl", "delete", "--raw", "/apis/rouse.dev/v1/namespaces/"+u.namespace+"/deadletters"), "forbidden")
	for _, command := range []string{"list -n default", "logs shop -n default", "deploy " + source + " -n default", "deadletters list -n default", "kubeconfig create more"} {
		contains(t, editor.fails("", "rouse", strings.Fields(command)...), "forbidden")
	}
	contains(t, editor.fails("", "kubectl", "create", "token", u.namespace+".pipeline", "-n", "rouse-users"), "forbidden")
	equal(t, "may the editor", editor.run("kubectl", "auth", "can-i", "create", "ksvc"), "yes\n")
	contains(t, viewer.fails("", "kubectl", "auth", "can-i", "create", "ksvc"), "no")
	u.must(u.read("default", &corev1.ServiceAccount{}))
	contains(t, u.fails("", "kubectl", "auth", "can-i", "list", "pods", "--as", "system:serviceaccount:"+u.namespace+":default"), "no")

	u.run("kubectl", "create", "rolebinding", "extra", "--clusterrole", "view", "--serviceaccount", "rouse-users:"+u.namespace+".pipeline")
	revoked, err := u.try("", "rouse", "kubeconfig", "revoke", "pipeline")
	u.must(err)
	contains(t, revoked, "Warning: the RoleBinding "+u.namespace+"/extra")
	u.until("the kubeconfig is refused", func() bool { // a cluster remembers a token for some seconds
		output, _ := editor.try("", "rouse", "list")
		return strings.Contains(output, "has been revoked")
	})
	viewer.run("rouse", "list")
	contains(t, u.fails("", "rouse", "kubeconfig", "revoke", "pipeline"), "has no kubeconfig")
}
