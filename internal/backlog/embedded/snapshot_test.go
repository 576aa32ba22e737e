package embedded_test

import (
	"context"
	"crypto/rand"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"rouse.dev/rouse/internal/backlog"
	"rouse.dev/rouse/internal/backlog/embedded"
	"rouse.dev/rouse/internal/event"
	"rouse.dev/rouse/internal/testenv"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) (*embedded.Server, *backlog.Store) {
	server := &embedded.Server{Dir: dir}
	store := backlog.New(server.Dial)
	t.Cleanup(func() {
		store.Close()
		server.Close()
	})
	return server, store
}

type unwatched struct{}

func (unwatched) Reading()      {}
func (unwatched) Failing(error) {}
func (unwatched) SetLag(int64)  {}

// inBackground runs a reader until the test ends.
func inBackground(t *testing.T, read func(context.Context) error) {
	var reading sync.WaitGroup
	reading.Go(func() { _ = read(t.Context()) })
	t.Cleanup(reading.Wait)
}

func TestACopyDuringAHoldLosesNoEventThatMovesBetweenStreams(t *testing.T) {
	ctx := t.Context()
	server, store := open(t, t.TempDir())
	letters, queue, broker := store.DeadLetters("ns"), store.Queue("calls"), store.Broker("b")
	must(t, broker.Open(ctx, "reader"), store.Checkpoints("cron").Put(ctx, "tick", []byte("5")), queue.Put(ctx, "moving", &event.Event{ID: "moving"}),
		store.Results("calls").Put(ctx, "old", nil), letters.Add(ctx, backlog.Letter{Trigger: "t", Event: &event.Event{ID: "purged"}}),
		letters.Add(ctx, backlog.Letter{Trigger: "t", Event: &event.Event{ID: "dead"}}), letters.Delete(ctx, 1))
	const published = 12 // more than the server sends unacknowledged
	for i := range published {
		body := make([]byte, 1<<20)
		_, _ = rand.Read(body)
		must(t, broker.Put(ctx, &event.Event{ID: strconv.Itoa(i), Body: body}))
	}

	release := store.Hold()
	defer release()
	names, err := store.Streams(ctx)
	if must(t, err); !strings.HasPrefix(strings.Join(names, " "), "rouse-checkpoints-all rouse-results-calls ") || len(names) != 5 {
		t.Fatalf("the streams are %v", names)
	}
	var files []string
	save := func(name string) {
		file, err := os.Create(filepath.Join(t.TempDir(), name))
		must(t, err)
		must(t, server.Save(ctx, name, file), file.Close())
		files = append(files, file.Name())
	}
	save("rouse-dead-ns")
	moved := make(chan error, 1)
	inBackground(t, func(ctx context.Context) error {
		return queue.Read(ctx, unwatched{}, 1, func(ctx context.Context, e *event.Event) error {
			moved <- letters.Add(ctx, backlog.Letter{Trigger: "t", Event: e})
			return nil
		})
	})
	must(t, <-moved)
	for _, name := range []string{"rouse-broker-b", "rouse-checkpoints-all", "rouse-queue-calls"} {
		save(name)
	}
	release()
	testenv.Eventually(t, func() error {
		if n, err := queue.Len(ctx); n > 0 || err != nil {
			return errors.Join(err, errors.New("the event stays after the hold"))
		}
		return nil
	})

	dir := t.TempDir()
	must(t, embedded.Restore(ctx, files, dir))
	_, copied := open(t, dir)
	has, err1 := copied.Queue("calls").Has(ctx, "moving")
	tick, err2 := copied.Checkpoints("cron").Get(ctx, "tick")
	letter, err3 := copied.DeadLetters("ns").Get(ctx, 2)
	if must(t, err1, err2, err3); !has || string(tick) != "5" || letter.Event.ID != "dead" {
		t.Errorf("the copy has the moving event: %v, the checkpoint %q and the letter %q", has, tick, letter.Event.ID)
	}
	delivered := make(chan string, published)
	inBackground(t, func(ctx context.Context) error {
		return copied.Broker("b").Read(ctx, "reader", unwatched{}, 1, func(_ context.Context, e *event.Event) error {
			delivered <- e.ID
			return nil
		})
	})
	testenv.Eventually(t, func() error {
		if len(delivered) < published {
			return errors.New("a reader that had not begun has " + strconv.Itoa(len(delivered)) + " events")
		}
		return nil
	})
}
