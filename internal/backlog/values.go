package backlog

import (
	"context"
	"encoding/base64"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	resultsKind, checkpointsKind = "results", "checkpoints"
	// ResultLife is how long a result is kept, unless later ones of its service pass MaxBytes.
	ResultLife = 24 * time.Hour
)

// Values keep the last value of each key. Keys are any text.
type Values struct {
	store  *Store
	stream stream
	prefix string
}

// Results are those of the asynchronous calls of a queue.
func (s *Store) Results(queue string) Values {
	return Values{store: s, stream: stream{resultsKind, queue, jetstream.StreamConfig{MaxMsgsPerSubject: 1, MaxAge: ResultLife, MaxBytes: MaxBytes}}}
}

// Checkpoints say how far the source of an object has come. They go with the object of that UID.
func (s *Store) Checkpoints(owner string) Values {
	return Values{s, checkpoints, owner + "."}
}

var checkpoints = stream{checkpointsKind, "all", jetstream.StreamConfig{MaxMsgsPerSubject: 1, Discard: jetstream.DiscardNew, MaxBytes: MaxBytes}}

func (v Values) subject(key string) string {
	return v.prefix + "k" + base64.RawURLEncoding.EncodeToString([]byte(key))
}

// Get returns ErrNotFound for a key that has no value.
func (v Values) Get(ctx context.Context, key string) ([]byte, error) {
	return v.store.last(ctx, v.stream, v.subject(key))
}

// Put returns when the value is on disk.
func (v Values) Put(ctx context.Context, key string, value []byte) error {
	return v.store.do(ctx, func(ctx context.Context, js *session) error {
		return js.publish(ctx, v.stream, &nats.Msg{Subject: v.stream.subject(v.subject(key)), Data: value})
	})
}

// Delete removes a key, if it has a value.
func (v Values) Delete(ctx context.Context, key string) error {
	return v.store.purge(ctx, v.stream.name(), v.stream.subject(v.subject(key)))
}
