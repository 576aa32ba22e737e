package backlog_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"rouse.dev/rouse/internal/backlog"
	"rouse.dev/rouse/internal/backlog/embedded"
	"rouse.dev/rouse/internal/event"
	"rouse.dev/rouse/internal/testenv"
)

type rig struct {
	*testing.T
	*backlog.Store
	server *embedded.Server
}

func newRig(t *testing.T) rig {
	t.Parallel()
	server := &embedded.Server{Dir: t.TempDir() + "/events"}
	r := rig{t, backlog.New(server.Dial), server}
	t.Cleanup(func() {
		r.Close()
		server.Close()
	})
	return r
}

func (r rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

// stream reaches past the store, as an operator's tools would.
func (r rig) stream(name string) (jetstream.JetStream, jetstream.Stream) {
	conn, err := r.server.Dial()
	r.must(err)
	r.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	r.must(err)
	stream, err := js.Stream(r.Context(), name)
	r.must(err)
	return js, stream
}

type progress struct {
	reading chan struct{}
	lag     atomic.Int64
}

func (p *progress) Reading()          { close(p.reading) }
func (p *progress) Failing(err error) { panic(err) }
func (p *progress) SetLag(lag int64)  { p.lag.Store(lag) }

type readable interface {
	Read(context.Context, backlog.Progress, int, func(context.Context, *event.Event) error) error
}

// A brokerReader is a Broker as one reader sees it.
type brokerReader struct {
	backlog.Broker
	name string
}

func (b brokerReader) Read(ctx context.Context, p backlog.Progress, atOnce int, handle func(context.Context, *event.Event) error) error {
	return b.Broker.Read(ctx, b.name, p, atOnce, handle)
}

// read returns once the reader is reading, and the function that stops it.
func (r rig) read(q readable, atOnce int, handle func(context.Context, *event.Event) error) (*progress, func()) {
	ctx, cancel := context.WithCancel(r.Context())
	p, done := &progress{reading: make(chan struct{})}, make(chan error, 1)
	go func() { done <- q.Read(ctx, p, atOnce, handle) }()
	select {
	case <-p.reading:
	case err := <-done:
		r.Fatal(err)
	}
	stop := sync.OnceFunc(func() {
		cancel()
		<-done
	})
	r.Cleanup(stop)
	return p, stop
}

func (r rig) until(text string, holds func() bool) {
	r.Helper()
	testenv.Eventually(r, func() error {
		if !holds() {
			return errors.New("not yet: " + text)
		}
		return nil
	})
}

func (r rig) untilEmpty(q backlog.Queue) {
	r.Helper()
	r.until("the queue is empty", func() bool {
		n, err := q.Len(r.Context())
		return err == nil && n == 0
	})
}

func TestAQueueOutlivesItsServerAndReaderInOrderAndDropsRepeats(t *testing.T) {
	r := newRig(t)
	if r.server.Used() {
		t.Error("the storage has started before its first use")
	}
	q := r.Queue("a")
	for _, id := range []string{"0", "1", "1", "2", "3"} {
		r.must(q.Put(t.Context(), id, &event.Event{ID: id}))
	}
	r.server.Close()
	r.Redial()
	var got []string
	stuck := make(chan struct{})
	p, stop := r.read(q, 1, func(ctx context.Context, e *event.Event) error {
		if e.ID == "1" {
			close(stuck)
			<-ctx.Done()
			return ctx.Err()
		}
		got = append(got, e.ID)
		return nil
	})
	<-stuck
	r.until("the lag is 3", func() bool { return p.lag.Load() == 3 })
	stop()
	p, stop = r.read(q, 1, func(_ context.Context, e *event.Event) error {
		got = append(got, e.ID)
		return nil
	})
	r.untilEmpty(q)
	r.until("the lag is 0", func() bool { return p.lag.Load() == 0 })
	if stop(); !slices.Equal(got, []string{"0", "1", "2", "3"}) {
		t.Errorf("read %v", got)
	}
}

func TestALongCallIsNotRepeated(t *testing.T) {
	r := newRig(t)
	q := r.Queue("a")
	var calls atomic.Int32
	for range 2 { // the second would get what the first let go
		r.read(q, 2, func(context.Context, *event.Event) error {
			calls.Add(1)
			<-time.After(backlog.ConsumerConfig("", 1).AckWait + 2*time.Second) // the call itself
			return nil
		})
	}
	r.must(q.Put(t.Context(), "", &event.Event{}))
	if r.untilEmpty(q); calls.Load() != 1 {
		t.Errorf("%d calls", calls.Load())
	}
}

func TestLimitsRefuseAndLoseNothing(t *testing.T) {
	r := newRig(t)
	q := r.Queue("a")
	r.must(q.Open(t.Context()))
	js, stream := r.stream("rouse-queue-a")
	config := stream.CachedInfo().Config
	config.MaxMsgs, config.MaxBytes = 2, 4000
	_, err := js.UpdateStream(t.Context(), config)
	r.must(err)
	for _, step := range []struct {
		size int
		want error
	}{{3000, nil}, {3000, backlog.ErrFull}, {12 << 20, backlog.ErrTooLarge}, {1, nil}, {1, backlog.ErrFull}} {
		if err := q.Put(t.Context(), "", &event.Event{Body: make([]byte, step.size)}); !errors.Is(err, step.want) {
			t.Errorf("%d bytes: got %v, want %v", step.size, err, step.want)
		}
	}
	if n, err := q.Len(t.Context()); n != 2 {
		t.Errorf("%d events, and error %v", n, err)
	}
}

func TestDeadLettersArePagedPerTriggerAndKeptWithoutABodyThatIsTooLarge(t *testing.T) {
	r := newRig(t)
	dead, ctx := r.DeadLetters("a"), t.Context()
	ids := func(trigger string, after uint64, most int) (ids []uint64) {
		letters, err := dead.List(ctx, trigger, after, most)
		r.must(err)
		for _, letter := range letters {
			ids = append(ids, letter.ID)
		}
		return ids
	}
	none := ids("", 0, 9)
	for i, size := range []int{1, 2, 3, 12 << 20, 5} {
		r.must(dead.Add(ctx, backlog.Letter{Trigger: "trigger/t." + strconv.Itoa(i%2), Event: &event.Event{Body: make([]byte, size)}}))
	}
	r.must(dead.Delete(ctx, 1))
	if got := fmt.Sprint(none, ids("", 0, 2), ids("", 3, 9), ids("Trigger/t.0", 0, 9)); got != "[] [2 3] [4 5] [3 5]" {
		t.Errorf("the pages are %s", got)
	}
	if letter, err := dead.Get(ctx, 4); err != nil || !letter.BodyOmitted || letter.Size != 12<<20 {
		t.Errorf("got %+v, %v", letter, err)
	}
	r.must(dead.Purge(ctx, "trigger/t.0"))
	_, otherErr := r.DeadLetters("b").Get(ctx, 2)
	if err := dead.Delete(ctx, 3); !errors.Is(err, backlog.ErrNotFound) || !errors.Is(otherErr, backlog.ErrNotFound) || !slices.Equal(ids("", 0, 9), []uint64{2, 4}) {
		t.Errorf("after the purge: %v, %v, %v", err, otherErr, ids("", 0, 9))
	}
}

func TestAllThatIsKeptHasAnOwnerAndGoesWithIt(t *testing.T) {
	r := newRig(t)
	ctx := t.Context()
	r.must(errors.Join(r.Broker("b-1").Open(ctx, "gone"), r.Broker("b-1").Put(ctx, &event.Event{}), r.Queue("gone_f-1").Open(ctx), r.Results("gone").Put(ctx, "x", nil),
		r.Checkpoints("gone").Put(ctx, "a b.>", nil), r.Checkpoints("c-1").Put(ctx, "a b.>", []byte("kept")),
		r.DeadLetters("n-1").Add(ctx, backlog.Letter{Trigger: "a/b", Event: &event.Event{}})))
	dropGone := func() (owners []string) {
		held, err := r.Holdings(ctx)
		r.must(err)
		for _, h := range held {
			if owners = append(owners, h.Owner); h.Owner == "gone" {
				r.must(r.Drop(ctx, h))
			}
		}
		return slices.Sorted(slices.Values(owners))
	}
	if got := fmt.Sprint(dropGone(), dropGone()); got != "[b-1 c-1 gone gone gone gone n-1] [b-1 c-1 n-1]" {
		t.Errorf("the owners are %s", got)
	}
	_, broker := r.stream("rouse-broker-b-1")
	r.until("the Broker is empty", func() bool {
		info, err := broker.Info(ctx)
		return err == nil && info.State.Msgs == 0
	})
	if value, err := r.Checkpoints("c-1").Get(ctx, "a b.>"); string(value) != "kept" {
		t.Errorf("got %q, %v", value, err)
	}
}

func TestAReaderWhoseStreamGoesEndsItsWaitingHandlers(t *testing.T) {
	r := newRig(t)
	q, waiting, ended := r.Queue("a"), make(chan struct{}), make(chan struct{})
	r.read(q, 1, func(ctx context.Context, _ *event.Event) error {
		close(waiting)
		<-ctx.Done()
		close(ended)
		return ctx.Err()
	})
	r.must(q.Put(t.Context(), "", &event.Event{}))
	<-waiting
	js, _ := r.stream("rouse-queue-a")
	r.must(js.DeleteStream(t.Context(), "rouse-queue-a"))
	<-ended
}
