package delivery_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"rouse.dev/rouse/internal/backlog"
	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/delivery/deliverytest"
	"rouse.dev/rouse/internal/event"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// A list delivers its bodies, in order unless Together is set, and then has a lag of -1.
type list struct {
	Bodies   []string
	Together bool
}

func (l list) Run(ctx context.Context, sink *delivery.Sink) error {
	sink.Reading()
	var calls sync.WaitGroup
	for _, body := range l.Bodies {
		calls.Go(func() { _ = sink.Deliver(ctx, (&event.Record{ID: body, Data: []byte(body)}).Event()) })
		if !l.Together {
			calls.Wait()
		}
	}
	calls.Wait()
	sink.SetLag(-1)
	<-ctx.Done()
	return nil
}

func finished(status delivery.Status) bool { return status.Lag == -1 }

// A diary's handler answers with the status that the body names.
type diary struct {
	mu    sync.Mutex
	calls []string
}

func (d *diary) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.calls = append(d.calls, string(body)+"#"+r.Header.Get("Event-Attempt"))
	status, _ := strconv.Atoi(string(body))
	w.WriteHeader(status)
	_, _ = io.WriteString(w, "some\x1b[2J\nwords")
}

func (d *diary) String() string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return strings.Join(d.calls, " ")
}

func TestFailuresAreRetriedByTheirStatusAndThenBlockNothing(t *testing.T) {
	var target diary
	r := deliverytest.New(t, target.ServeHTTP)
	r.Policy.Retry = 1
	r.Run(list{Bodies: []string{"500", "400", "429", "302", "404", "202"}})
	r.Until(finished)
	if got := target.String(); got != "500#1 500#2 400#1 429#1 429#2 302#1 404#1 404#2 202#1" {
		t.Errorf("the calls were %s", got)
	}
	letters := r.DeadLetters()
	if len(letters) != 5 || letters[0].Attempts != 2 || letters[0].Error != "127.0.0.1 answered 500 some [2J words" || letters[0].Trigger != "trigger/test" {
		t.Errorf("%d dead letters, the first %+v", len(letters), letters[0])
	}
	if last := r.Engine.Status(deliverytest.Owner).LastError; !strings.HasPrefix(last, "the event 404 is a dead letter") {
		t.Errorf("the last error is %q", last)
	}
}

func TestADeadLetterSinkGetsTheCauseAndRouseKeepsWhatThatRefuses(t *testing.T) {
	codes := make(chan string, 2)
	sink := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if codes <- r.Header.Get("Ce-Knativeerrorcode"); r.Header.Get("Ce-Id") == "403" {
			w.WriteHeader(http.StatusBadRequest)
		}
	}))
	defer sink.Close()
	r := deliverytest.New(t, new(diary).ServeHTTP)
	r.Policy.DeadLetterSink.URL = sink.URL
	r.Run(list{Bodies: []string{"400", "403"}})
	r.Until(finished)
	if letters := r.DeadLetters(); <-codes != "400" || <-codes != "403" || len(letters) != 1 || letters[0].Event.ID != "403" {
		t.Errorf("the dead letters are %+v", letters)
	}
}

func TestConcurrencyIsReachedAndNotPassed(t *testing.T) {
	var now, most atomic.Int32
	full := make(chan struct{})
	filled := sync.OnceFunc(func() { close(full) })
	r := deliverytest.New(t, func(http.ResponseWriter, *http.Request) {
		defer now.Add(-1)
		if n := now.Add(1); n == 3 {
			filled()
		} else if n > 3 {
			most.Store(n)
		}
		<-full
	})
	r.Policy.Concurrency = 3
	r.Run(list{Bodies: slices.Repeat([]string{"x"}, 200), Together: true})
	if r.Until(finished); most.Load() != 0 {
		t.Errorf("%d calls at a time", most.Load())
	}
}

func TestANewSourceWaitsForTheCallOfTheOldWhichIsNotCutOff(t *testing.T) {
	events, release := make(chan string, 4), make(chan struct{})
	r := deliverytest.New(t, func(_ http.ResponseWriter, req *http.Request) {
		events <- req.Header.Get("Ce-Id")
		<-release
		events <- fmt.Sprint(req.Context().Err())
	})
	r.Run(list{Bodies: []string{"old", "never"}})
	got := <-events
	r.Start(list{Bodies: []string{"skipped"}})
	r.Start(list{Bodies: []string{"new"}})
	close(release)
	if got = strings.Join([]string{got, <-events, <-events, <-events}, " "); got != "old <nil> new <nil>" {
		t.Errorf("the target saw %s", got)
	}
}

type flaky struct{ failures *atomic.Int32 }

func (f flaky) Run(ctx context.Context, sink *delivery.Sink) error {
	if f.failures.Load() > 0 {
		return errors.New("no broker answers")
	}
	return list{}.Run(ctx, sink)
}

func TestAFailingSourceIsShownAndRunAgain(t *testing.T) {
	r, source := deliverytest.New(t, nil), flaky{new(atomic.Int32)}
	source.failures.Store(1)
	r.Start(source)
	r.Until(func(s delivery.Status) bool { return !s.Reading && s.Failure != nil })
	source.failures.Store(0)
	r.Until(func(s delivery.Status) bool {
		return s.Reading && s.Failure == nil && s.LastError == "no broker answers"
	})
}

func TestADirectCallEndsWithItsContextWhileTheGatewayHoldsOn(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	direct := delivery.Direct{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) {
		cancel()
		<-t.Context().Done()
	})}
	if _, err := direct.RoundTrip(httptest.NewRequestWithContext(ctx, http.MethodPost, "/", nil)); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAReplayWhoseTriggerIsGoneAsksForNoReply(t *testing.T) {
	r := deliverytest.New(t, func(w http.ResponseWriter, req *http.Request) {
		if req.Header["Prefer"] != nil {
			w.WriteHeader(http.StatusBadRequest)
		}
	})
	e := &event.Event{Method: http.MethodPost, Header: http.Header{"Prefer": {"reply"}}}
	if err := r.Engine.Replay(t.Context(), deliverytest.Owner, &backlog.Letter{Target: r.Target.URL, Event: e}); err != nil {
		t.Error(err)
	}
}
