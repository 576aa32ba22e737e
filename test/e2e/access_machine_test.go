//go:build linux && !cluster

package e2e

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"

	"rouse.dev/rouse/internal/image/pack"
)

const accountFiles = "/var/run/secrets/kubernetes.io/serviceaccount/"

func TestAnInstanceUsesTheAPIAsInACluster(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	// The command line is a program of client-go, and so finds the API as all of those do.
	archive, err := os.Create(filepath.Join(t.TempDir(), "client.tar"))
	u.must(err)
	u.must(errors.Join(pack.Binary(archive, "dev.local/client", built("rouse"), pack.Options{}), archive.Close()))
	u.run("rouse", "image", "load", archive.Name())
	writer := func(name, account string) string {
		return ksvc(name, `{spec: {serviceAccountName: `+account+`, containers: [{image: APP}],
			initContainers: [{name: write, image: dev.local/client, args: [secret, set, `+name+`, KEY=value]}]}}`)
	}
	u.apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}
---
{apiVersion: v1, kind: ServiceAccount, metadata: {name: bare}, automountServiceAccountToken: false}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: robot}, roleRef: {kind: ClusterRole, name: edit}, subjects: [{kind: ServiceAccount, name: robot}]}
---
` + writer("allowed", "robot") + "---\n" + ksvc("bare", "{spec: {serviceAccountName: bare, containers: [{image: APP}]}}") + "---\n" +
		ksvc("declines", "{spec: {automountServiceAccountToken: false, containers: [{image: APP}]}}"))
	contains(t, u.run("rouse", "secret", "list"), "allowed")
	contains(t, u.fails(writer("refused", "default"), "rouse", "apply", "-f", "-"), "forbidden", "system:serviceaccount:"+u.namespace+":default")
	for _, name := range []string{"bare", "declines"} {
		_, body := u.ask(u.url(name, "/read?path="+accountFiles+"token"))
		contains(t, body, "no such file")
	}
	// The name leads to the API, whose certificate has it, and is of an authority that the program does not trust by default.
	_, body := u.ask(u.url("allowed", "/fetch?url=https://kubernetes.default.svc/version"))
	contains(t, body, "signed by unknown authority")

	stolen := u.get("allowed", "/read?path="+accountFiles+"token")
	asThief := []string{"--kubeconfig", u.teammate("thief", "--role", "view").kubeconfig(), "--token", stolen, "get", "secrets"}
	u.run("kubectl", asThief...)
	u.run("rouse", "delete", "allowed")
	u.until("the token ends with its instance", func() bool {
		output, _ := u.try("", "kubectl", asThief...)
		return strings.Contains(output, "Unauthorized")
	})
}

// fromAnotherMachine calls work in a network namespace that has only a link to this one, whose end is at address.
// The programs that work starts are in it too.
func (u *user) fromAnotherMachine(address, own string, work func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	home, err := netns.Get()
	u.must(err)
	defer func() { u.must(errors.Join(netns.Set(home), home.Close())) }()
	away, err := netns.New()
	u.must(err)
	defer func() { _ = away.Close() }()
	u.must(netlink.LinkAdd(&netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "office", MTU: 1500}, PeerName: "office", PeerNamespace: netlink.NsFd(home)}))
	for _, end := range []struct {
		in      netns.NsHandle
		address string
	}{{home, address}, {away, own}} {
		u.must(netns.Set(end.in))
		link, err := netlink.LinkByName("office")
		parsed, parseErr := netlink.ParseAddr(end.address + "/24")
		u.must(errors.Join(err, parseErr))
		u.must(errors.Join(netlink.AddrAdd(link, parsed), netlink.LinkSetUp(link)))
	}
	work()
}

func TestAPipelineDeploysFromAnotherMachine(t *testing.T) {
	// The machine gets the address after the start, so only the flag can put it into the certificate.
	const public = "198.51.100.1"
	u := soleUser(t, "--api", ":16443", "--api-name", public)
	pipeline := u.teammate("pipeline")
	source := filepath.Join(t.TempDir(), "greet.py")
	u.must(os.WriteFile(source, []byte("print('loaded')\ndef handler(event, context):\n    return 'Hello'\n"), 0o644))
	u.fromAnotherMachine(public, "198.51.100.2", func() {
		contains(t, pipeline.fails("", "rouse", "image", "load", built("app.tar")), "forbidden", "--name dev.local/default/")
		pipeline.run("rouse", "image", "load", built("app.tar"), "--name", "dev.local/default/shop")
		pipeline.run("rouse", "deploy", "dev.local/default/shop")
		pipeline.run("rouse", "deploy", source)
		u.until("the log arrives", func() bool { return strings.Contains(pipeline.run("rouse", "logs", "greet"), "loaded") })
		for _, name := range []string{appImage, "dev.local/defaults/shop", ""} {
			contains(t, pipeline.fails("", "kubectl", "create", "--raw", "/apis/rouse.dev/v1/namespaces/default/ownimages?name="+name, "-f", built("app.tar")), "begins with")
		}
	})
	equal(t, "the function", u.get("greet", "/"), "Hello")
	equal(t, "the service", u.get("shop", "/"), "Hello World!\n")
}

func TestATriggerReachesNoPortOfTheMachineThatAnInstanceCouldNot(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.apply(`{apiVersion: sources.knative.dev/v1, kind: PingSource, metadata: {name: nosy}, spec: {schedule: "* * * * * *", sink: {uri: "http://`+u.address+`:8081/healthz"}}}`, "--wait=false")
	u.until("the status says why", func() bool {
		return strings.Contains(u.run("kubectl", "get", "pingsource", "nosy", "-o", "jsonpath={.status}"), "--host-port 8081")
	})
}

func TestASecretIsInNoFileLogOrStatus(t *testing.T) {
	u := soleUser(t)
	const secret = "correct-horse-battery"
	u.run("rouse", "secret", "set", "db", "PASSWORD="+secret)
	holder := func(name, command string) string {
		return ksvc(name, `{spec: {volumes: [{name: db, secret: {secretName: db}}], containers: [{image: APP, `+command+` envFrom: [{secretRef: {name: db}}],
			volumeMounts: [{name: db, mountPath: /db}, {name: db, mountPath: /part, subPath: PASSWORD}]}]}}`)
	}
	said := u.apply(holder("shop", "")) + u.fails(holder("broken", "command: [/absent], args: ['$(PASSWORD)'],"), "rouse", "apply", "-f", "-")
	equal(t, "the file", u.get("shop", "/read?path=/part"), secret)
	said += u.run("kubectl", "get", "ksvc,revisions,pods,events", "-o", "yaml") + u.run("rouse", "describe", "broken") + u.run("rouse", "logs", "broken") + u.log()
	if strings.Contains(said, secret) {
		t.Errorf("the secret is in:\n%s", said)
	}
	// What a copy of the disk would hold if the power failed now.
	u.must(filepath.WalkDir(u.data(), func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return nil // an instance's folder may go meanwhile
		}
		if entry.IsDir() && path != u.data() && !sameDevice(path, u.data()) {
			return fs.SkipDir
		}
		if entry.Type().IsRegular() && sameDevice(path, u.data()) {
			content, _ := os.ReadFile(path)
			if bytes.Contains(content, []byte(secret)) || bytes.Contains(content, base64.StdEncoding.AppendEncode(nil, []byte(secret))) {
				return fmt.Errorf("the secret is in %s", path)
			}
		}
		return nil
	}))
}

func sameDevice(a, b string) bool {
	var first, second unix.Stat_t
	return unix.Stat(a, &first) == nil && unix.Stat(b, &second) == nil && first.Dev == second.Dev
}
