package nats

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	functionsv1 "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/backlog/embedded"
	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/delivery/deliverytest"
	"rouse.dev/rouse/internal/testenv"
)

type call struct {
	header http.Header
	body   string
}

// A rig has a user's NATS server on loopback, and a target that answers while gate is not locked.
type rig struct {
	*deliverytest.Rig
	t       *testing.T
	options natsd.Options
	server  *natsd.Server
	gate    sync.RWMutex

	mu    sync.Mutex
	calls []call
}

func newRig(t *testing.T, options *natsd.Options) *rig {
	t.Parallel()
	r := &rig{t: t, options: *options.Clone()}
	r.options.Host, r.options.Port, r.options.NoSigs, r.options.StoreDir = "127.0.0.1", natsd.RANDOM_PORT, true, t.TempDir()
	r.startServer()
	t.Cleanup(r.stopServer)
	r.options.Port = r.server.Addr().(*net.TCPAddr).Port
	r.Rig = deliverytest.New(t, func(_ http.ResponseWriter, request *http.Request) {
		r.gate.RLock()
		defer r.gate.RUnlock()
		body, _ := io.ReadAll(request.Body)
		r.mu.Lock()
		defer r.mu.Unlock()
		r.calls = append(r.calls, call{request.Header, string(body)})
	})
	r.Policy.Concurrency = 1
	return r
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) startServer() {
	var err error
	r.server, err = embedded.Start(r.options.Clone())
	r.must(err)
}

func (r *rig) stopServer() {
	r.server.Shutdown()
	r.server.WaitForShutdown()
}

func (r *rig) source(subject string, secret map[string][]byte) source {
	r.t.Helper()
	to, err := newServer(functionsv1.NATSTriggerSpec{URL: fmt.Sprint("127.0.0.1:", r.options.Port)}, secret)
	r.must(err)
	return source{server: to, subject: subject, group: "default_test_hello_" + subject, queue: "uid_hello", origin: "/test"}
}

func (r *rig) client(options ...nats.Option) jetstream.JetStream {
	r.t.Helper()
	conn, err := nats.Connect(r.server.ClientURL(), append(options, nats.NoReconnect())...)
	r.must(err)
	r.t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	r.must(err)
	return js
}

func (r *rig) stream(config jetstream.StreamConfig) jetstream.Stream {
	r.t.Helper()
	stream, err := r.client().CreateStream(r.t.Context(), config)
	r.must(err)
	return stream
}

func (r *rig) publish(subject string, bodies ...string) {
	r.t.Helper()
	conn := r.client().Conn()
	for _, body := range bodies {
		r.must(conn.Publish(subject, []byte(body)))
	}
	r.must(conn.Flush())
}

// keep returns when a stream has the message.
func (r *rig) keep(subject, body string) {
	r.t.Helper()
	_, err := r.client().Publish(r.t.Context(), subject, []byte(body))
	r.must(err)
}

// expect waits for as many calls as there are bodies, and takes them.
func (r *rig) expect(bodies ...string) (calls []call) {
	r.t.Helper()
	testenv.Eventually(r.t, func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		if len(r.calls) < len(bodies) {
			return fmt.Errorf("%d calls have come, and the status is %+v", len(r.calls), r.Engine.Status(deliverytest.Owner))
		}
		calls, r.calls = r.calls, nil
		return nil
	})
	if !slices.EqualFunc(calls, bodies, func(c call, body string) bool { return c.body == body }) {
		r.t.Fatalf("got %.100v, want %.100q", calls, bodies)
	}
	return calls
}

func (r *rig) untilFailing(text string) {
	r.t.Helper()
	r.Until(func(status delivery.Status) bool {
		return !status.Reading && status.Failure != nil && strings.Contains(status.Failure.Error(), text)
	})
}

func (r *rig) untilNoted(text string) {
	r.t.Helper()
	r.Until(func(status delivery.Status) bool { return strings.Contains(status.LastError, text) })
}

func (r *rig) untilReading() {
	r.t.Helper()
	r.Until(func(status delivery.Status) bool { return status.Reading })
}

func (c call) has(t *testing.T, headers map[string]string) {
	t.Helper()
	for name, want := range headers {
		if got := c.header.Get(name); got != want {
			t.Errorf("%s of %q: got %q, want %q", name, c.body, got, want)
		}
	}
}
