package backlog

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"rouse.dev/rouse/internal/event"
)

// The limits of one queue.
const (
	MaxEvents = 100_000
	MaxBytes  = 256 << 20
)

const (
	queueKind = "queue"
	// soleReader is the name of a queue's consumer.
	soleReader = "rouse"
	// repeatWindow is how long a key is remembered.
	repeatWindow = 10 * time.Minute
)

// A Queue holds events until they have been delivered.
type Queue struct {
	store  *Store
	stream stream
}

// Queue names one that has a single reader, and is made at its first use. id is the UID of the object that
// owns it, and may go on with an underscore and a DNS label.
func (s *Store) Queue(id string) Queue {
	return Queue{s, stream{queueKind, id, queueLimits(jetstream.WorkQueuePolicy, 1)}}
}

func queueLimits(retention jetstream.RetentionPolicy, times int64) jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Retention: retention, Discard: jetstream.DiscardNew, MaxMsgs: times * MaxEvents, MaxBytes: times * MaxBytes, Duplicates: repeatWindow,
	}
}

// Open makes the queue if there is none.
func (q Queue) Open(ctx context.Context) error {
	_, err := q.Len(ctx)
	return err
}

// Put returns when an event is on disk. A key, if not empty, has letters and digits only: a second event
// with that key within ten minutes is dropped.
func (q Queue) Put(ctx context.Context, key string, e *event.Event) error {
	message := &nats.Msg{Subject: q.stream.subject("-"), Data: e.Encode()}
	if key != "" {
		message.Subject, message.Header = q.stream.subject(key), nats.Header{jetstream.MsgIDHeader: {key}}
	}
	return q.store.do(ctx, func(ctx context.Context, js *session) error { return js.publish(ctx, q.stream, message) })
}

// Has reports whether the event of a key waits or is under way.
func (q Queue) Has(ctx context.Context, key string) (bool, error) {
	_, err := q.store.last(ctx, q.stream, key)
	if errors.Is(err, ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

// Len counts the events that wait or are under way.
func (q Queue) Len(ctx context.Context) (uint64, error) {
	return with(ctx, q.store, func(ctx context.Context, js *session) (uint64, error) {
		found, err := js.open(ctx, q.stream)
		if err != nil {
			return 0, err
		}
		return found.CachedInfo().State.Msgs, nil
	})
}

// Read is Consume for a queue.
func (q Queue) Read(ctx context.Context, progress Progress, atOnce int, handle func(context.Context, *event.Event) error) error {
	consumer, err := with(ctx, q.store, func(ctx context.Context, js *session) (jetstream.Consumer, error) {
		if _, err := js.open(ctx, q.stream); err != nil {
			return nil, err
		}
		return js.join(ctx, q.stream.name(), ConsumerConfig(soleReader, atOnce))
	})
	if err != nil {
		return err
	}
	return q.store.consumeEvents(ctx, consumer, progress, handle)
}

func (s *Store) consumeEvents(ctx context.Context, consumer jetstream.Consumer, progress Progress, handle func(context.Context, *event.Event) error) error {
	name := consumer.CachedInfo().Stream
	return consume(ctx, consumer, progress, &s.hold, func(ctx context.Context, message jetstream.Msg) error {
		e, err := event.Decode(message.Data())
		if err != nil {
			slog.Warn("dropping a message that Rouse has not written", "stream", name, "error", err)
			return nil
		}
		return handle(ctx, e)
	})
}
