//go:build linux

package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/testenv"
)

// A received is a call as a forwarder has seen it. Its headers' names are in lower case.
type received struct {
	Function, Method, Path, Body string
	Headers                      map[string]string
}

// A collector is where forwarders report their calls.
type collector struct {
	url string

	mu    sync.Mutex
	calls []received
	// judge, if set, runs outside the lock, and says whether a call succeeds. Only then is it kept.
	judge func(received) bool
}

// eventUser returns a user who may crash the platform, and a collector that the instances can reach.
func eventUser(t *testing.T) (*user, *collector) {
	t.Helper()
	testenv.Tool(t, "python3")
	listener, err := net.Listen("tcp", testsAddress+":0")
	if err != nil {
		t.Fatal(err)
	}
	port := strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	c := &collector{url: "http://" + either("host.rouse.internal", testsAddress) + ":" + port}
	server := &http.Server{Handler: c}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return soleUser(t, "--host-port", port), c
}

func (c *collector) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var call received
	err := json.NewDecoder(r.Body).Decode(&call)
	c.mu.Lock()
	judge := c.judge
	c.mu.Unlock()
	if err != nil || judge != nil && !judge(call) {
		w.WriteHeader(http.StatusInternalServerError)
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.calls = append(c.calls, call)
}

func (c *collector) setJudge(judge func(received) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.judge = judge
}

func (c *collector) all() []received {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.calls)
}

// await returns the calls once there are at least n.
func (c *collector) await(u *user, n int) []received {
	u.t.Helper()
	u.until(fmt.Sprintf("%d calls have arrived", n), func() bool { return len(c.all()) >= n })
	return c.all()
}

// forwarder returns a Function that reports each call, fails if the collector says so, and otherwise
// answers with its version.
func (c *collector) forwarder(name, version string) string {
	return functionOf(name, "python", fmt.Sprintf(`import json, urllib.request
def handler(event, context):
    r = event['extensions']['request']
    call = dict(Function=%q, Method=r.method, Path=r.path, Body=r.body.read().decode(), Headers={k.lower(): v for k, v in r.headers.items()})
    try:
        urllib.request.urlopen(%q, json.dumps(call).encode()).close()
    except OSError:
        event['extensions']['response'].status = 500
        return 'told to fail'
    return %q
`, name, c.url, version))
}

// create applies a manifest with kubectl, which waits for nothing.
func (u *user) create(manifest string) {
	u.t.Helper()
	_, err := u.try(manifest, "kubectl", "apply", "-f", "-")
	u.must(err)
}

type triggerObject interface {
	client.Object
	DeliveryStatus() *eventingv1.DeliveryStatus
}

// untilTrigger reads a trigger into obj until its status is about the present spec, and holds.
func (u *user) untilTrigger(name string, obj triggerObject, holds func(*eventingv1.DeliveryStatus) bool) {
	u.t.Helper()
	testenv.Eventually(u.t, func() error {
		*obj.DeliveryStatus() = eventingv1.DeliveryStatus{}
		if err := u.read(name, obj); err != nil {
			return err
		}
		if status := obj.DeliveryStatus(); status.ObservedGeneration != obj.GetGeneration() || !holds(status) {
			return fmt.Errorf("the status of %s is %+v", name, *status)
		}
		return nil
	})
}

func triggerIsReady(status *eventingv1.DeliveryStatus) bool {
	return status.Condition(servingv1.ConditionReady).Status == "True"
}
