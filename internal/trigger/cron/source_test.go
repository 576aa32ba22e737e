package cron

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	functionsv1 "rouse.dev/rouse/api/functions/v1beta1"
	sourcesv1 "rouse.dev/rouse/api/sources/v1"
	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/delivery/deliverytest"
	"rouse.dev/rouse/internal/testenv"
)

// A rig's target records each call's tick, and answers once open is closed.
type rig struct {
	*deliverytest.Rig
	t      *testing.T
	source source
	open   chan struct{}

	mu    sync.Mutex
	ticks []time.Time
}

func newRig(t *testing.T, schedule, overlap string) *rig {
	t.Parallel()
	r := &rig{t: t, open: make(chan struct{}), source: source{uid: "uid", schedule: schedule, overlap: overlap, missed: missedAll, method: http.MethodGet}}
	r.Rig = deliverytest.New(t, func(_ http.ResponseWriter, request *http.Request) {
		tick, _ := time.Parse(time.RFC3339, request.Header.Get("Ce-Time"))
		r.mu.Lock()
		r.ticks = append(r.ticks, tick)
		r.mu.Unlock()
		select {
		case <-r.open:
		case <-request.Context().Done():
		}
	})
	if overlap != overlapAllow {
		r.Policy.Concurrency = 1
	}
	return r
}

func (r *rig) await(n int) (ticks []time.Time) {
	r.t.Helper()
	testenv.Eventually(r.t, func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		if ticks = slices.Clone(r.ticks); len(ticks) < n {
			return fmt.Errorf("%d ticks have come", len(ticks))
		}
		return nil
	})
	return ticks
}

func (r *rig) stoppedAt(schedule string, last time.Time) {
	r.t.Helper()
	stored, _ := json.Marshal(checkpoint{Schedule: schedule, Last: last})
	if err := r.Store.Checkpoints("uid").Put(r.t.Context(), checkpointKey, stored); err != nil {
		r.t.Fatal(err)
	}
}

// awaitPassed waits until the ticks up to a time have been dealt with.
func (r *rig) awaitPassed(tick time.Time) {
	r.t.Helper()
	testenv.Eventually(r.t, func() error {
		var found checkpoint
		if stored, _ := r.Store.Checkpoints("uid").Get(r.t.Context(), checkpointKey); json.Unmarshal(stored, &found) != nil || found.Last.Before(tick) {
			return fmt.Errorf("the checkpoint is %s", stored)
		}
		return nil
	})
}

func (r *rig) inSteps(ticks []time.Time, first time.Time, step time.Duration) {
	r.t.Helper()
	for i, tick := range ticks {
		if !tick.Equal(first.Add(time.Duration(i) * step)) {
			r.t.Fatalf("got %v, want steps of %v from %v", ticks, step, first)
		}
	}
}

func TestOverlapAllow(t *testing.T) {
	r := newRig(t, "@every 1s", overlapAllow)
	r.Run(r.source)
	ticks := r.await(3) // of which none has been answered
	close(r.open)
	slices.SortFunc(ticks, time.Time.Compare)
	r.inSteps(ticks, ticks[0], time.Second)
}

func TestOverlapQueueAndRestarts(t *testing.T) {
	r := newRig(t, "@every 1s", overlapQueue)
	r.Run(r.source)
	first := r.await(1)[0]
	r.awaitPassed(first.Add(2 * time.Second))
	if ticks := r.await(1); len(ticks) > 1 {
		t.Errorf("calls overlap: %v", ticks)
	}
	close(r.open)
	for n := range 3 {
		r.Run(r.source)
		r.inSteps(r.await(3+n), first, time.Second)
	}
}

func TestOverlapSkip(t *testing.T) {
	r := newRig(t, "@every 1s", overlapSkip)
	r.Run(r.source)
	busy := r.await(1)[0].Add(2 * time.Second)
	r.awaitPassed(busy)
	close(r.open)
	if ticks := r.await(2); !ticks[1].After(busy) {
		t.Errorf("a tick was kept while a call was under way: %v", ticks)
	}
}

// The first missed tick is as a crash leaves it: stored, and not recorded.
func TestMissedTicksComeOnce(t *testing.T) {
	r := newRig(t, "@hourly", overlapQueue)
	close(r.open)
	first := time.Now().Truncate(time.Hour).Add(-4 * time.Hour)
	r.stoppedAt("@hourly", first.Add(-time.Hour))
	if err := r.Store.Queue("uid").Put(t.Context(), fmt.Sprint(first.Unix()), r.source.event(first)); err != nil {
		t.Fatal(err)
	}
	r.Run(r.source)
	r.inSteps(r.await(5), first, time.Hour)
}

func TestAChangedScheduleHasNoPast(t *testing.T) {
	r := newRig(t, "@every 1s", overlapQueue)
	close(r.open)
	began := time.Now()
	r.stoppedAt("@yearly", began.Add(-time.Hour))
	r.Run(r.source)
	if first := r.await(1)[0]; first.Before(began) {
		t.Errorf("the tick of %v was made up", first)
	}
}

func TestTicksBeyondTheBoundAreNoted(t *testing.T) {
	r := newRig(t, "@hourly", overlapQueue)
	r.stoppedAt("@hourly", time.Now().AddDate(-1, 0, 0))
	close(r.open)
	r.Start(r.source)
	r.Until(func(status delivery.Status) bool { return strings.Contains(status.LastError, "are left out") })
}

func TestAClockThatWasSetBackIsNoted(t *testing.T) {
	r := newRig(t, "@every 1s", overlapQueue)
	r.stoppedAt("@every 1s", time.Now().Add(time.Hour))
	r.Start(r.source)
	r.Until(func(status delivery.Status) bool { return strings.Contains(status.LastError, "the clock was set back") })
}

func TestWrongSpecs(t *testing.T) {
	refused := func(want string, err error) {
		t.Helper()
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for want, spec := range map[string]functionsv1.CronJobTriggerSpec{
		"spec.function-name":   {},
		"Allow, Queue or Skip": {Overlap: "Forbid"},
		"All, Latest or None":  {Missed: "all"},
		"512 KiB":              {Payload: &runtime.RawExtension{Raw: make([]byte, maxData+1)}},
		"spec.delivery":        {Delivery: &eventingv1.DeliverySpec{BackoffDelay: "1s"}},
	} {
		_, err := CronJob.Check(&functionsv1.CronJobTrigger{Spec: spec})
		refused(want, err)
	}
	extension := func(name, value string) sourcesv1.PingSourceSpec {
		return sourcesv1.PingSourceSpec{CloudEventOverrides: &sourcesv1.CloudEventOverrides{Extensions: map[string]string{name: value}}}
	}
	for want, spec := range map[string]sourcesv1.PingSourceSpec{
		"spec.sink":          {},
		"spec.timezone":      {Timezone: "Paris"},
		"both set":           {Data: "a", DataBase64: "YQ=="},
		"must be base64":     {DataBase64: "?"},
		"is no JSON":         {Data: "{", ContentType: "application/json"},
		"a media type":       {ContentType: "text/plain\r\nA: b"},
		"letters and digits": extension("a-b", "c"),
		"is no extension":    extension("ID", "c"),
		"line break":         extension("a", "b\nc"),
		"8 KiB":              extension("a", strings.Repeat("b", maxExtensions)),
	} {
		_, err := Ping.Check(&sourcesv1.PingSource{Spec: spec})
		refused(want, err)
	}
}
