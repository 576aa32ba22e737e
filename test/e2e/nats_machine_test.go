//go:build linux && !cluster

package e2e

import (
	"fmt"
	"os/exec"
	"testing"

	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	functionsv1 "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/backlog/embedded"
)

// natsServer starts one that is the user's own, and so outlives a crash of the platform.
func (u *user) natsServer(options *natsd.Options) (url string) {
	u.t.Helper()
	options.Host, options.Port, options.NoSigs, options.StoreDir = testsAddress, natsd.RANDOM_PORT, true, u.t.TempDir()
	server, err := embedded.Start(options)
	u.must(err)
	u.t.Cleanup(func() {
		server.Shutdown()
		server.WaitForShutdown()
	})
	return server.ClientURL()
}

// natsOrdeal has prepare look at the server before there is a trigger, and sent wait after the last message.
func natsOrdeal(t *testing.T, lane string, concurrency int, prepare func(*user, jetstream.JetStream), sent func(*user, *collector)) {
	u, c := eventUser(t)
	url := u.natsServer(&natsd.Options{JetStream: true})
	conn, err := nats.Connect(url)
	u.must(err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	u.must(err)
	prepare(u, js)
	manifest := func(version string) string { return c.forwarder("reader", version) }
	u.apply(manifest("first"))
	u.create(fmt.Sprintf(`apiVersion: kubeless.io/v1beta1
kind: NATSTrigger
metadata: {name: orders, annotations: {%s: "%d"}}
spec: {topic: orders.*, url: %q, functionSelector: {matchLabels: {function: reader}}, delivery: %s}
`, eventingv1.ConcurrencyAnnotation, concurrency, url, quickRetries))
	u.untilTrigger("orders", new(functionsv1.NATSTrigger), triggerIsReady)
	u.ordeal(c, manifest, func() {
		for n := range ordealSize {
			u.must(conn.Publish("orders.new", numbered(n, lane)))
		}
		u.must(conn.Flush())
		sent(u, c)
	})
}

func TestNATSStreamOrdeal(t *testing.T) {
	natsOrdeal(t, "ORDERS", 1, func(u *user, js jetstream.JetStream) {
		_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "ORDERS", Subjects: []string{"orders.>"}})
		u.must(err)
	}, func(*user, *collector) {})
}

// Only what has been stored can survive the crash. The ordeal holds the calls after a quarter, so the lag tells.
func TestNATSPlainOrdeal(t *testing.T) {
	natsOrdeal(t, "", 8, func(*user, jetstream.JetStream) {}, func(u *user, c *collector) {
		c.awaitFirsts(u, ordealSize/4)
		u.untilTrigger("orders", new(functionsv1.NATSTrigger), func(status *eventingv1.DeliveryStatus) bool { return status.Lag == ordealSize*3/4 })
	})
}

func TestNATSCommands(t *testing.T) {
	u, c := eventUser(t)
	url := u.natsServer(&natsd.Options{Users: []*natsd.User{{Username: "ann", Password: "hush", Permissions: &natsd.Permissions{
		Publish: &natsd.SubjectPermission{Deny: []string{"payroll"}},
	}}}})
	publish := func(topic string, status int) string { // as in Kubeless, it takes no namespace
		cmd := exec.CommandContext(t.Context(), built("rouse"), "trigger", "nats", "publish",
			"--url", "nats://ann:hush@"+url[len("nats://"):], "--topic", topic, "--message", `{"id":1}`)
		output, err := cmd.CombinedOutput()
		if cmd.ProcessState.ExitCode() != status {
			t.Fatalf("publishing to %s: %v\n%s", topic, err, output)
		}
		return string(output)
	}
	u.apply(c.forwarder("one", "first") + "\n---\n" + c.forwarder("two", "first"))
	u.run("kubectl", "create", "secret", "generic", "login", "--from-literal=username=ann", "--from-literal=password=hush")
	u.run("rouse", "trigger", "nats", "create", "orders", "--trigger-topic", "orders.*", "--function-selector", "created-by=kubeless", "--url", url, "--secret", "login")
	u.untilTrigger("orders", new(functionsv1.NATSTrigger), triggerIsReady)

	publish("orders.new", 0)
	calls := c.await(u, 2)
	equal(t, "one function got both", calls[0].Function == calls[1].Function, false)
	for _, call := range calls {
		equal(t, "the call", call.Headers["event-topic"]+" "+call.Headers["content-type"]+" "+call.Body, `orders.new application/json {"id":1}`)
	}
	contains(t, publish("payroll", 1), "Permissions Violation")
	contains(t, publish("orders.*", 1), "no wildcards")
}
