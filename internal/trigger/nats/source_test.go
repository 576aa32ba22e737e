package nats

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"rouse.dev/rouse/internal/backlog"
	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/event"
	"rouse.dev/rouse/internal/testenv"
)

func TestPlainSubjects(t *testing.T) {
	r := newRig(t, &natsd.Options{})
	r.Run(r.source("orders.*", nil))
	r.publish("orders.new", `{"a":1}`, "text")
	calls := r.expect(`{"a":1}`, "text")
	calls[0].has(t, map[string]string{"Event-Namespace": "natstriggers.kubeless.io", "Event-Topic": "orders.new", "Content-Type": "application/json", "Event-Offset": ""})
	subs, err := r.server.Subsz(&natsd.SubszOptions{Subscriptions: true, Test: "orders.new"})
	if r.must(err); len(subs.Subs) != 1 || subs.Subs[0].Queue != "default_test_hello_orders.*" {
		t.Errorf("the subscriptions are %+v", subs.Subs)
	}
}

func numbers(n int) (bodies []string) {
	for i := range n {
		bodies = append(bodies, strconv.Itoa(i))
	}
	return bodies
}

func TestAStopStoresWhatWasReceived(t *testing.T) {
	r := newRig(t, &natsd.Options{})
	r.Run(r.source("orders", nil))
	r.publish("orders", numbers(300)...)
	r.Run(r.source("other", nil))
	r.expect(numbers(300)...)
}

func TestAServerThatGoesAway(t *testing.T) {
	r := newRig(t, &natsd.Options{})
	r.stopServer()
	r.Start(r.source("orders", nil))
	r.untilFailing("cannot reach NATS at 127.0.0.1:")
	r.startServer()
	r.untilReading()

	r.gate.Lock()
	r.publish("orders", "a", "b")
	r.Until(func(status delivery.Status) bool { return status.Lag == 2 })
	r.stopServer()
	r.untilFailing("cannot reach NATS")
	r.gate.Unlock()
	r.expect("a", "b")

	r.startServer()
	r.untilReading()
	r.publish("orders", "c")
	r.expect("c")
}

func TestAFullQueueAndAFullClientAreNoted(t *testing.T) {
	r := newRig(t, &natsd.Options{})
	filler := &event.Event{Method: "POST", Body: make([]byte, 4<<20)}
	for len(filler.Body) > 0 {
		if err := r.Store.Queue("uid_hello").Put(t.Context(), "", filler); errors.Is(err, backlog.ErrFull) {
			filler.Body = filler.Body[:len(filler.Body)/16]
		} else {
			r.must(err)
		}
	}
	r.gate.Lock()
	defer r.gate.Unlock()
	r.Run(r.source("orders", nil))
	large := strings.Repeat("x", 1<<20)
	r.publish("orders", large)
	r.untilNoted("the backlog is full")
	for range 65 {
		r.publish("orders", large)
	}
	r.untilNoted("messages were dropped")
}

func TestAStream(t *testing.T) {
	r := newRig(t, &natsd.Options{JetStream: true})
	stream := r.stream(jetstream.StreamConfig{Name: "ORDERS", Subjects: []string{"orders.>"}})
	r.keep("orders.new", "too early")
	s := r.source("orders.new", nil)
	r.Run(s)
	r.keep("orders.paid", "another subject")
	r.keep("orders.new", "a")
	r.expect("a")[0].has(t, map[string]string{"Event-Topic": "orders.new", "Event-Partition": "ORDERS", "Event-Offset": "3"})

	r.Run(r.source("other", nil))
	r.keep("orders.new", "b")
	r.keep("orders.new", "c")
	r.Run(s)
	r.expect("b", "c")

	consumer, err := stream.Consumer(t.Context(), consumerName(s.group))
	if r.must(err); consumer.CachedInfo().Config.InactiveThreshold != abandonedAfter {
		t.Errorf("the consumer is %+v", consumer.CachedInfo().Config)
	}
	r.Until(func(status delivery.Status) bool { return status.Lag == 0 })
	r.stopServer()
	r.untilFailing("cannot reach NATS")
	r.startServer()
	r.keep("orders.new", "d")
	testenv.Eventually(t, func() error { // c may come again
		r.mu.Lock()
		defer r.mu.Unlock()
		if len(r.calls) == 0 || r.calls[len(r.calls)-1].body != "d" {
			return fmt.Errorf("the calls are %v", r.calls)
		}
		return nil
	})
}

func TestAWildcardOverStreamsAndPlainSubjects(t *testing.T) {
	r := newRig(t, &natsd.Options{JetStream: true})
	r.stream(jetstream.StreamConfig{Name: "A", Subjects: []string{"shop.a.*"}})
	r.stream(jetstream.StreamConfig{Name: "B", Subjects: []string{"shop.b"}})
	r.stream(jetstream.StreamConfig{Name: "C", Subjects: []string{"shop.c"}, SubjectTransform: &jetstream.SubjectTransformConfig{Source: "shop.c", Destination: "moved"}})
	r.stream(jetstream.StreamConfig{Name: "rouse-dead-other", Subjects: []string{"rouse.dead.other.>"}})
	r.Run(r.source(">", nil))
	r.keep("rouse.dead.other.x", "another namespace's")
	for _, c := range [][2]string{{"shop.a.1", "A"}, {"shop.b", "B"}, {"shop.c", ""}, {"shop.a", ""}} {
		r.publish(c[0], c[0])
		r.expect(c[0])[0].has(t, map[string]string{"Event-Partition": c[1]})
	}
}

func TestAStreamThatComesAndGoes(t *testing.T) {
	r := newRig(t, &natsd.Options{JetStream: true})
	subscribed := func(want bool) {
		t.Helper()
		testenv.Eventually(t, func() error {
			subs, err := r.server.Subsz(&natsd.SubszOptions{Subscriptions: true, Test: "orders.new"})
			r.must(err)
			if strings.Contains(fmt.Sprint(subs.Subs), "default_test_hello") != want {
				return fmt.Errorf("the subscriptions are %+v", subs.Subs)
			}
			return nil
		})
	}
	r.Run(r.source("orders.new", nil))
	r.stream(jetstream.StreamConfig{Name: "ORDERS", Subjects: []string{"orders.*"}})
	subscribed(false)
	r.publish("orders.new", "a")
	r.expect("a")[0].has(t, map[string]string{"Event-Partition": "ORDERS"})

	r.must(r.client().DeleteStream(t.Context(), "ORDERS"))
	subscribed(true)
	r.publish("orders.new", "b")
	r.expect("b")
}

func TestAWorkQueue(t *testing.T) {
	r := newRig(t, &natsd.Options{JetStream: true})
	stream := r.stream(jetstream.StreamConfig{Name: "JOBS", Subjects: []string{"jobs"}, Retention: jetstream.WorkQueuePolicy})
	r.keep("jobs", "waiting")
	_, err := stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{Durable: "rival", FilterSubject: "jobs"})
	r.must(err)
	r.Start(r.source("jobs", nil))
	r.untilFailing("JOBS is a work queue")
	r.must(stream.DeleteConsumer(t.Context(), "rival"))
	r.expect("waiting")
	r.untilReading()
}

func TestAUserWithFewPermissions(t *testing.T) {
	only := &natsd.SubjectPermission{Allow: []string{"orders"}}
	r := newRig(t, &natsd.Options{JetStream: true, Users: []*natsd.User{{Username: "ann", Password: "pw", Permissions: &natsd.Permissions{Publish: only, Subscribe: only}}}})
	secret := map[string][]byte{"username": []byte("ann"), "password": []byte("pw")}
	r.Run(r.source("orders", secret))
	r.must(r.client(nats.UserInfo("ann", "pw")).Conn().Publish("orders", []byte("a")))
	r.expect("a")
	r.Start(r.source("payroll", secret))
	r.untilFailing(`Subscription to "payroll"`)
}

func TestAMessageTooLargeToStoreWaitsItsTurn(t *testing.T) {
	r := newRig(t, &natsd.Options{MaxPayload: 16 << 20})
	r.Run(r.source("orders", nil))
	bodies := []string{"a", "b", strings.Repeat("x", 9<<20), "c"}
	r.gate.Lock()
	r.publish("orders", bodies...)
	r.untilNoted("without being stored")
	r.gate.Unlock()
	r.expect(bodies...)
}

func TestANewSubscriptionWaitsForWhatTheOldOneHasReceived(t *testing.T) {
	r := newRig(t, &natsd.Options{JetStream: true})
	subscriptions := func() (ids []string) {
		subs, err := r.server.Subsz(&natsd.SubszOptions{Subscriptions: true, Test: "shop.plain"})
		r.must(err)
		for _, sub := range subs.Subs {
			if sub.Queue != "" {
				ids = append(ids, sub.Sid)
			}
		}
		return ids
	}
	r.stream(jetstream.StreamConfig{Name: "KEPT", Subjects: []string{"shop.kept"}})
	r.Run(r.source("shop.*", nil))
	r.keep("shop.kept", "kept")
	r.expect("kept")
	old, bodies := subscriptions(), numbers(2000)
	r.publish("shop.plain", bodies...)
	r.must(r.client().DeleteStream(t.Context(), "KEPT"))
	testenv.Eventually(t, func() error {
		if now := subscriptions(); len(now) != 1 || now[0] == old[0] {
			return fmt.Errorf("the subscriptions are %v", now)
		}
		return nil
	})
	r.publish("shop.plain", "last")
	r.expect(append(bodies, "last")...)
}

func TestAWildcardLeavesOutWhatJetStreamSendsToOtherReaders(t *testing.T) {
	r := newRig(t, &natsd.Options{JetStream: true})
	stream := r.stream(jetstream.StreamConfig{Name: "C", Subjects: []string{"shop"}, SubjectTransform: &jetstream.SubjectTransformConfig{Source: "shop", Destination: "moved"}})
	r.Run(r.source(">", nil))
	r.keep("shop", "once")
	other, err := stream.CreateConsumer(t.Context(), jetstream.ConsumerConfig{})
	r.must(err)
	_, err = other.Next()
	r.must(err)
	r.publish("end", "end")
	r.expect("once", "end")
}

func TestJetStreamsOwnRequestsAreNeverRead(t *testing.T) {
	r := newRig(t, &natsd.Options{JetStream: true})
	r.Run(r.source("$JS.*.>", nil))
	r.publish("$JS.API.INFO", "request")
	r.publish("$JS.ACK.a.b.1.1.1.1.0", "acknowledgement")
	r.publish("$JS.other.a", "end")
	testenv.Eventually(t, func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, c := range r.calls { // among which are advisories
			switch c.body {
			case "request", "acknowledgement":
				t.Fatalf("the %s was delivered", c.body)
			case "end":
				return nil
			}
		}
		return errors.New("the last message has not come")
	})
}
