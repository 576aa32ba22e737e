//go:build linux && cluster

package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"golang.org/x/time/rate"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	"rouse.dev/rouse/internal/backlog/embedded"
	"rouse.dev/rouse/internal/testenv"
)

// publish returns the status with which the default Broker answers an event, or 0 if it does not.
func (u *user) publish(ctx context.Context, via http.RoundTripper, id string) int {
	res, _, err := postVia(ctx, via, u.url("default-broker", "/"), "", "ce-specversion", "1.0", "ce-id", id, "ce-type", "test", "ce-source", "/tests")
	if err != nil {
		return 0
	}
	return res.StatusCode
}

func (u *user) untilPublished(id string) {
	u.t.Helper()
	via := u.transport()
	u.until("the Broker takes an event", func() bool { return u.publish(u.t.Context(), via, id) == http.StatusAccepted })
}

// holdEvents gives the default Broker a Trigger whose events wait until there is a Function "late".
func (u *user) holdEvents() {
	u.t.Helper()
	u.create(publicBroker + triggerOf("late", "late"))
	u.untilTrigger("late", &eventingv1.Trigger{}, func(s *eventingv1.DeliveryStatus) bool {
		return s.Condition(eventingv1.ConditionReading).Status == "True"
	})
}

// awaitEvents returns how many calls a function has had, once it has had all of the events.
func (c *collector) awaitEvents(u *user, function string, ids ...string) (calls int) {
	u.t.Helper()
	testenv.Eventually(u.t, func() error {
		got := map[string]bool{}
		calls = 0
		for _, call := range c.all() {
			if call.Function == function {
				got[call.Headers["ce-id"]], calls = true, calls+1
			}
		}
		if missing := slices.DeleteFunc(slices.Clone(ids), func(id string) bool { return got[id] }); len(missing) > 0 {
			return fmt.Errorf("%s lacks %d of %d events, such as %s", function, len(missing), len(ids), missing[0])
		}
		return nil
	})
	return calls
}

// A stream is events that are sent to the default Broker until it is finished.
type stream struct {
	u    *user
	stop func()

	mu       sync.Mutex
	accepted []string
	refused  int
}

func (u *user) startStream() *stream {
	ctx, cancel := context.WithCancel(u.t.Context())
	var sending sync.WaitGroup
	s, via := &stream{u: u, stop: func() { cancel(); sending.Wait() }}, u.transport()
	u.t.Cleanup(s.stop)
	pace := rate.NewLimiter(20, 1)
	sending.Go(func() {
		for n := 0; pace.Wait(ctx) == nil; n++ {
			status := u.publish(ctx, via, strconv.Itoa(n))
			s.mu.Lock()
			if status == http.StatusAccepted {
				s.accepted = append(s.accepted, strconv.Itoa(n))
			} else if ctx.Err() == nil {
				s.refused++
			}
			s.mu.Unlock()
		}
	})
	return s
}

// awaitMore shows that the Broker takes events now, and returns how many it has refused so far.
func (s *stream) awaitMore() (refused int) {
	s.u.t.Helper()
	count := func() int {
		s.mu.Lock()
		defer s.mu.Unlock()
		refused = s.refused
		return len(s.accepted)
	}
	had := count()
	s.u.until("more events are accepted", func() bool { return count() > had+10 })
	return refused
}

// One Trigger delivers throughout, and the other's events lie in the storage until the end.
func TestNoAcknowledgedEventIsLostWithGatewaysControllersOrTheStorage(t *testing.T) {
	u, c := eventUser(t)
	operator := u.operator()
	u.untilWhole()
	u.apply(annotated(c.forwarder("live", "1"), "autoscaling.knative.dev/min-scale: '1'"))
	u.holdEvents()
	u.create(triggerOf("live", "live", "delivery: {retry: 0}"))
	u.untilTriggers("live")
	events := u.startStream()
	events.awaitMore()

	u.roll("gateway")
	equal(t, "events refused in a roll of the gateways", events.awaitMore(), 0)
	t.Cleanup(func() {
		_, _ = command("", "kubectl", "-n", operator.namespace, "scale", "deployment/rouse-controller", "--replicas=2")
		_, _ = command("", "kubectl", "-n", operator.namespace, "scale", "statefulset/rouse-events", "--replicas=3")
	})
	operator.run("kubectl", "scale", "deployment/rouse-controller", "--replicas=0")
	u.until("no controller is left", func() bool { return len(u.parts("controller")) == 0 })
	equal(t, "events refused with no controller", events.awaitMore(), 0)
	operator.run("kubectl", "scale", "deployment/rouse-controller", "--replicas=2")
	u.untilWhole()

	// Each in turn, so one of them leads the stream when it dies.
	for i, victim := range u.parts("events") {
		u.kill(victim.Name)
		events.awaitMore()
		u.until("the server is back", func() bool {
			now := u.parts("events")[i]
			return now.Status.ContainerStatuses[0].RestartCount > victim.Status.ContainerStatuses[0].RestartCount && isReady(&now)
		})
	}
	operator.run("kubectl", "scale", "statefulset/rouse-events", "--replicas=0")
	u.until("no server is left", func() bool { return len(u.parts("events")) == 0 })
	equal(t, "the answer to an event with no storage", u.publish(t.Context(), u.transport(), "refused"), http.StatusServiceUnavailable)
	u.apply(ksvc("meanwhile", plain))
	equal(t, "the answer of a new service", u.get("meanwhile", "/"), "Hello World!\n")
	operator.run("kubectl", "scale", "statefulset/rouse-events", "--replicas=3")
	u.untilWhole()
	refused := events.awaitMore()
	events.stop()

	u.apply(c.forwarder("late", "1"))
	live, late := c.awaitEvents(u, "live", events.accepted...), c.awaitEvents(u, "late", events.accepted...)
	t.Logf("%d events were accepted and %d refused; the two functions had %d and %d calls", len(events.accepted), refused, live, late)
}

func TestAnOperatorsNATSTakesThePlaceOfTheStorage(t *testing.T) {
	u, c := eventUser(t)
	operator := u.operator()
	options := embedded.Options(t.TempDir())
	options.Host, options.Port, options.Username, options.Password = testsAddress, natsserver.RANDOM_PORT, "rouse", "hunter2"
	theirs, err := embedded.Start(options)
	u.must(err)
	t.Cleanup(func() {
		theirs.Shutdown()
		theirs.WaitForShutdown()
	})
	u.holdEvents()
	u.untilPublished("ours")
	contains(t, operator.fails("", "rouse", "install", "--event-replicas", "1"), "nothing was changed", "delete pvc data-rouse-events-0")

	operator.run("kubectl", "create", "secret", "generic", "rouse-nats", "--from-literal=username=rouse", "--from-literal=password=hunter2\n")
	back := sync.OnceFunc(func() {
		_, installErr := command("", built("rouse"), "install", "--nats=")
		_, secretErr := command("", "kubectl", "-n", operator.namespace, "delete", "secret", "rouse-nats")
		u.must(errors.Join(installErr, secretErr))
	})
	t.Cleanup(back)
	said, err := operator.try("", "rouse", "install", "--nats", theirs.ClientURL())
	u.must(err)
	contains(t, said, "are not copied")
	u.until("Rouse's own servers are gone", func() bool { return len(u.parts("events")) == 0 })
	if upgrade := operator.run("rouse", "install", "--dry-run"); !strings.Contains(upgrade, theirs.ClientURL()) || strings.Contains(upgrade, "StatefulSet") {
		t.Error("an upgrade would forget --nats")
	}
	u.apply(c.forwarder("sink", "1"))
	u.create(triggerOf("sink", "sink"))
	u.untilTriggers("sink")
	u.untilPublished("theirs")
	c.awaitEvents(u, "sink", "theirs")

	back()
	u.untilWhole()
	u.apply(c.forwarder("late", "1"))
	c.awaitEvents(u, "late", "ours")
}
