//go:build linux

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	functionsv1 "rouse.dev/rouse/api/functions/v1beta1"
	sourcesv1 "rouse.dev/rouse/api/sources/v1"
)

func cronJobTrigger(name, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: kubeless.io/v1beta1, kind: CronJobTrigger, metadata: {name: %s}, spec: {%s}}\n", name, spec)
}

// A call that is under way at a crash is made again, so the test holds one until then, and fails it. With
// overlap Queue every earlier tick has been acknowledged by that time, and none may come twice.
func TestCronTicksSurviveACrash(t *testing.T) {
	u, c := eventUser(t)
	u.apply(c.forwarder("clock", "first"))
	u.create(cronJobTrigger("seconds", "function-name: clock, schedule: '* * * * * *', overlap: Queue"))
	c.await(u, 3)

	held, release := make(chan received, 1), make(chan struct{})
	c.setJudge(func(call received) bool {
		c.setJudge(nil)
		held <- call
		select {
		case <-release:
		case <-t.Context().Done():
		}
		return false
	})
	u.until("a call is under way", func() bool { return len(held) > 0 })
	u.crash(func() {
		close(release)
		down := time.Now()
		u.until("some ticks have passed", func() bool { return time.Since(down) > 2*time.Second })
	})
	back := time.Now()

	tickOf := func(call received) time.Time {
		tick, err := time.Parse(time.RFC3339, call.Headers["ce-time"])
		u.must(err)
		return tick
	}
	u.until("the ticks have caught up", func() bool {
		return slices.ContainsFunc(c.all(), func(call received) bool { return tickOf(call).After(back) })
	})
	var trigger functionsv1.CronJobTrigger
	u.untilTrigger("seconds", &trigger, triggerIsReady)
	calls := c.all()
	for i, call := range calls {
		want := tickOf(calls[0]).Add(time.Duration(i) * time.Second)
		if id := fmt.Sprintf("%s-%d", trigger.UID, want.Unix()); !tickOf(call).Equal(want) || call.Headers["event-id"] != id {
			t.Fatalf("call %d is %s of %v, want %s of %v", i, call.Headers["event-id"], tickOf(call), id, want)
		}
	}
	t.Logf("%d ticks came once each", len(calls))
}

func TestScheduledTriggers(t *testing.T) {
	u, c := eventUser(t)
	from := func(source string) (call received) {
		t.Helper()
		u.until("a call has come from "+source, func() bool {
			calls := c.all()
			at := slices.IndexFunc(calls, func(call received) bool { return strings.HasSuffix(call.Headers["ce-source"], source) })
			if at >= 0 {
				call = calls[at]
			}
			return at >= 0
		})
		return call
	}
	contains(t, u.fails(cronJobTrigger("wrong", "function-name: clock, schedule: '0 0 30 2 *'"), "kubectl", "apply", "-f", "-"), "spec.schedule", "never comes")

	u.create(`---
{apiVersion: sources.knative.dev/v1, kind: PingSource, metadata: {name: ping}, spec: {schedule: '* * * * * *',
  contentType: text/plain, dataBase64: aXQncyB0aW1l, ceOverrides: {extensions: {team: night shift}},
  sink: {ref: {apiVersion: serving.knative.dev/v1, kind: Service, name: clock}}}}`)
	var ping sourcesv1.PingSource
	u.untilTrigger("ping", &ping, func(status *eventingv1.DeliveryStatus) bool { return status.Lag > 0 && !triggerIsReady(status) })
	equal(t, "the address of a missing sink", ping.Status.SinkURI, "")
	withoutSink := time.Now()

	u.apply(c.forwarder("clock", "first"))
	u.create(cronJobTrigger("bare", "function-name: clock, schedule: '@every 1s', payload: null"))
	u.create(cronJobTrigger("quoted", `function-name: clock, schedule: '* * * * * *', timeZone: Asia/Tokyo, payload: {say: "it's \"$HOME\""}`))

	for source, want := range map[string]string{"cronjobtriggers/bare": "GET ", "cronjobtriggers/quoted": `POST {"say":"it's \"$HOME\""}`} {
		call := from(source)
		equal(t, source, call.Method+" "+call.Body, want)
		equal(t, "its types", call.Headers["content-type"]+" "+call.Headers["event-type"], "application/json application/json")
		equal(t, "its namespace", call.Headers["event-namespace"], "cronjobtrigger.kubeless.io")
		_, err := time.Parse("2006-01-02 15:04:05+00:00", call.Headers["event-time"])
		u.must(err)
	}

	call := from("/apis/v1/namespaces/" + u.namespace + "/pingsources/ping")
	equal(t, "the ping", call.Method+" "+call.Body, "POST it's time")
	for name, want := range map[string]string{"ce-type": "dev.knative.sources.ping", "ce-team": "night shift", "content-type": "text/plain"} {
		equal(t, name, call.Headers[name], want)
	}
	u.until("a ping that has waited for its sink arrives", func() bool {
		return slices.ContainsFunc(c.all(), func(call received) bool {
			tick, err := time.Parse(time.RFC3339, call.Headers["ce-time"])
			return err == nil && tick.Before(withoutSink)
		})
	})
	u.untilTrigger("ping", &ping, triggerIsReady)
	contains(t, ping.Status.SinkURI, "http://clock."+u.namespace+".")

	u.run("kubectl", "delete", "function", "clock")
	u.until("the trigger has gone with its function", func() bool { return apierrors.IsNotFound(u.read("quoted", new(functionsv1.CronJobTrigger))) })
}
