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
	queueKind, brokerKind = "queue", "broker"
	// soleReader is the name of a queue's reader, unless the queue is a Broker's.
	soleReader = "rouse"
	// repeatWindow is how long a key is remembered.
	repeatWindow = 10 * time.Minute
)

// A Queue holds events until they have been delivered.
type Queue struct {
	store  *Store
	stream stream
	reader string
}

// Queue names one that has a single reader, and is made at its first use. id is the UID of the object that
// owns it, and may go on with an underscore and a DNS label.
func (s *Store) Queue(id string) Queue {
	return s.queue(queueKind, id, jetstream.WorkQueuePolicy, soleReader)
}

// Broker names a queue that keeps an event until each reader that it had then is done with it. Both
// names are UIDs, and reader may be empty for any use but Read. Open must have made it.
func (s *Store) Broker(id, reader string) Queue {
	return s.queue(brokerKind, id, jetstream.InterestPolicy, reader)
}

func (s *Store) queue(kind, id string, retention jetstream.RetentionPolicy, reader string) Queue {
	return Queue{s, stream{kind, id, jetstream.StreamConfig{
		Retention: retention, Discard: jetstream.DiscardNew, MaxMsgs: MaxEvents, MaxBytes: MaxBytes, Duplicates: repeatWindow,
	}}, reader}
}

// Open makes the queue if there is none.
func (q Queue) Open(ctx context.Context) error {
	return q.store.do(ctx, func(ctx context.Context, js *session) error {
		_, err := js.open(ctx, q.stream)
		return err
	})
}

// Put returns when an event is on disk. A key, if not empty, has letters and digits only: a second event
// with that key within ten minutes is dropped.
func (q Queue) Put(ctx context.Context, key string, e *event.Event) error {
	message := &nats.Msg{Subject: q.stream.subject("-"), Data: e.Encode()}
	if key != "" {
		message.Subject, message.Header = q.stream.subject(key), nats.Header{jetstream.MsgIDHeader: {key}}
	}
	return q.store.do(ctx, func(ctx context.Context, js *session) error {
		if q.stream.kind == brokerKind { // a new one would have no readers, and drop the event
			return js.insist(ctx, message)
		}
		return js.publish(ctx, q.stream, message)
	})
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

// Read is Consume for a queue. A Broker's new reader begins with the events that come next.
func (q Queue) Read(ctx context.Context, progress Progress, atOnce int, handle func(context.Context, *event.Event) error) error {
	config := ConsumerConfig(q.reader, atOnce)
	if q.stream.kind == brokerKind {
		config.DeliverPolicy = jetstream.DeliverNewPolicy
	}
	consumer, err := with(ctx, q.store, func(ctx context.Context, js *session) (jetstream.Consumer, error) {
		found, err := js.open(ctx, q.stream)
		if err != nil {
			return nil, err
		}
		return found.CreateOrUpdateConsumer(ctx, config)
	})
	if err != nil {
		return err
	}
	return Consume(ctx, consumer, progress, func(ctx context.Context, message jetstream.Msg) error {
		e, err := event.Decode(message.Data())
		if err != nil {
			slog.Warn("dropping a message that Rouse has not written", "stream", q.stream.name(), "error", err)
			return nil
		}
		return handle(ctx, e)
	})
}
