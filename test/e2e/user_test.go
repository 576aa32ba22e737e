//go:build linux

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/testenv"
)

// A user works in one namespace of a server. Its methods end the test on a failure, unless they
// return an error.
type user struct {
	t *testing.T
	*server
	namespace string
}

// newUser gives a test a namespace of the shared server.
func newUser(t *testing.T) *user {
	t.Helper()
	needContainers(t)
	u := &user{t: t}
	if !onCluster {
		u.must(startShared())
	}
	u.server = shared
	return u.elsewhere()
}

// elsewhere returns a user of a new namespace on the same server.
func (u *user) elsewhere() *user {
	u.t.Helper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	u.must(u.client.Create(u.t.Context(), namespace))
	u.t.Cleanup(func() { _ = u.client.Delete(context.Background(), namespace) })
	return &user{u.t, u.server, namespace.Name}
}

func (u *user) must(err error) {
	u.t.Helper()
	if err != nil {
		u.t.Fatal(err)
	}
}

func (u *user) command(program string, args ...string) *exec.Cmd {
	if program == "rouse" {
		program = built(program)
	} else {
		program = testenv.Tool(u.t, program)
	}
	cmd := exec.CommandContext(u.t.Context(), program, append([]string{"-n", u.namespace}, args...)...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+u.kubeconfig(), "HOME="+u.dir)
	return cmd
}

// try runs rouse or kubectl, and returns both of its streams.
func (u *user) try(stdin, program string, args ...string) (string, error) {
	cmd := u.command(program, args...)
	cmd.Stdin = strings.NewReader(stdin)
	output, err := cmd.CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%s %s: %w\n%s", program, strings.Join(args, " "), err, output)
	}
	return string(output), err
}

// run returns standard output.
func (u *user) run(program string, args ...string) string {
	u.t.Helper()
	var stderr bytes.Buffer
	cmd := u.command(program, args...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	if err != nil {
		u.t.Fatalf("%s %s: %v\n%s%s", program, strings.Join(args, " "), err, output, &stderr)
	}
	return string(output)
}

// fails returns the output of a command that must fail.
func (u *user) fails(stdin, program string, args ...string) string {
	u.t.Helper()
	output, err := u.try(stdin, program, args...)
	if err == nil {
		u.t.Fatalf("%s %s succeeded:\n%s", program, strings.Join(args, " "), output)
	}
	return output
}

// apply waits for the Services of a manifest.
func (u *user) apply(manifest string, flags ...string) string {
	u.t.Helper()
	output, err := u.try(manifest, "rouse", append([]string{"apply", "--timeout", "3m", "-f", "-"}, flags...)...)
	u.must(err)
	return output
}

// ksvc returns the manifest of a Service. The template is YAML in flow style, where APP stands for the image.
func ksvc(name, template string) string {
	return fmt.Sprintf("apiVersion: serving.knative.dev/v1\nkind: Service\nmetadata: {name: %s}\nspec:\n  template: %s\n",
		name, strings.ReplaceAll(strings.Join(strings.Fields(template), " "), "APP", appImage))
}

const (
	plain = "{spec: {containers: [{image: APP}]}}"
	// drowsy annotations let a revision sleep as soon as is allowed.
	drowsy = "metadata: {annotations: {autoscaling.knative.dev/window: 6s}}"
)

func (u *user) read(name string, obj client.Object) error {
	return u.client.Get(u.t.Context(), client.ObjectKey{Namespace: u.namespace, Name: name}, obj)
}

func (u *user) service(name string) *servingv1.Service {
	u.t.Helper()
	service := new(servingv1.Service)
	u.must(u.read(name, service))
	return service
}

func (u *user) revision(name string) *servingv1.Revision {
	u.t.Helper()
	revision := new(servingv1.Revision)
	u.must(u.read(name, revision))
	return revision
}

// until waits for a condition. The text says what is awaited.
func (u *user) until(text string, holds func() bool) {
	u.t.Helper()
	testenv.Eventually(u.t, func() error {
		if holds() {
			return nil
		}
		return fmt.Errorf("not yet: %s", text)
	})
}

func (u *user) untilReplicas(revision string, want int32) {
	u.t.Helper()
	u.until(fmt.Sprintf("%s has %d instances", revision, want), func() bool {
		status := u.revision(revision).Status
		return status.ActualReplicas != nil && *status.ActualReplicas == want && *status.DesiredReplicas == want
	})
}

func (u *user) host(name string) string { return name + "." + u.namespace + ".localhost" }

// transport reaches the server's address whatever a URL's host is.
func (s *server) transport() *http.Transport {
	return &http.Transport{MaxIdleConnsPerHost: 100, DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
		_, port, _ := net.SplitHostPort(address)
		return new(net.Dialer).DialContext(ctx, network, net.JoinHostPort(s.address, port))
	}}
}

func (u *user) url(name, path string) string { return "http://" + u.host(name) + ":8080" + path }

func send(via http.RoundTripper, request *http.Request) (status int, body string, err error) {
	res, err := via.RoundTrip(request)
	if err != nil {
		return 0, "", err
	}
	defer func() { _ = res.Body.Close() }()
	text, err := io.ReadAll(res.Body)
	return res.StatusCode, string(text), err
}

// ask sends one request, and never a second. Headers are pairs of name and value.
func (u *user) ask(url string, headers ...string) (status int, body string) {
	u.t.Helper()
	request, err := http.NewRequestWithContext(u.t.Context(), http.MethodGet, url, nil)
	u.must(err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Close = true
	status, body, err = send(u.transport(), request)
	u.must(err)
	return status, body
}

// get returns the body of a service's answer, which must be 200.
func (u *user) get(name, path string, headers ...string) string {
	u.t.Helper()
	status, body := u.ask(u.url(name, path), headers...)
	if status != http.StatusOK {
		u.t.Fatalf("GET %s%s: %d %s", name, path, status, body)
	}
	return body
}

func (u *user) status(name, path string) int {
	u.t.Helper()
	status, _ := u.ask(u.url(name, path))
	return status
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %#v, want %#v", what, got, want)
	}
}

func contains(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

// either is for what Kubernetes words or does in its own way.
func either[T any](oneMachine, cluster T) T {
	if onCluster {
		return cluster
	}
	return oneMachine
}

// claim returns the manifest of a PersistentVolumeClaim, for which one machine has no need.
func claim(name string) string {
	return "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: " + name + "}, spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}\n---\n"
}

// deployKeeper deploys the service keeper, through which a test changes the files of a claim at /v. It returns
// the fields that give another service's Pod and container that claim.
func (u *user) deployKeeper() (volume, mount string) {
	u.t.Helper()
	volume, mount = "volumes: [{name: v, persistentVolumeClaim: {claimName: flag}}]", "volumeMounts: [{name: v, mountPath: /v}]"
	u.apply(claim("flag") + ksvc("keeper", "{spec: {"+volume+", containers: [{image: APP, "+mount+"}]}}"))
	return volume, mount
}

// asTestsAddress takes the first node's address among its Pods for its other one.
func asTestsAddress(text string) string { return strings.ReplaceAll(text, "10.244.1.1", testsAddress) }
