package backlog

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// The codes of JetStream's refusals.
const (
	// storeFailed is also the code of a full disk, so only the description tells a limit.
	storeFailed = 10077
	// notClustered is a single server's answer to a stream with copies.
	notClustered = 10074
	// noPeers is also the answer of a cluster that has just formed, until its leader has heard from the others.
	noPeers = 10005
)

// copies is how many servers of a cluster hold each stream.
const copies = 3

// pause is between the tries of what a cluster will soon be able to do.
const pause = 100 * time.Millisecond

// A stream is named rouse-KIND-KEY, and has the subjects rouse.KIND.KEY.>.
type stream struct {
	kind, key string
	limits    jetstream.StreamConfig
}

func (s stream) name() string               { return "rouse-" + s.kind + "-" + s.key }
func (s stream) subject(rest string) string { return "rouse." + s.kind + "." + s.key + "." + rest }

// splitName undoes name. The kind is empty for a stream that is not Rouse's.
func splitName(name string) (kind, key string) {
	parts := strings.SplitN(name, "-", 3)
	if len(parts) < 3 || parts[0] != "rouse" {
		return "", ""
	}
	return parts[1], parts[2]
}

// ask repeats a request until it is answered, so the request must be safe to make twice. A cluster leaves
// one unanswered while its stream has no leader, as a new stream has not.
func ask[T any](ctx context.Context, request func(context.Context) (T, error)) (T, error) {
	for wait := 250 * time.Millisecond; ; wait *= 2 {
		once, cancel := context.WithTimeout(ctx, wait)
		answer, err := request(once)
		if cancel(); !errors.Is(err, context.DeadlineExceeded) || ctx.Err() != nil {
			return answer, err
		}
	}
}

func (js *session) find(ctx context.Context, name string) (jetstream.Stream, error) {
	return ask(ctx, func(ctx context.Context) (jetstream.Stream, error) { return js.Stream(ctx, name) })
}

// join makes or changes a consumer.
func (js *session) join(ctx context.Context, stream string, config jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	return ask(ctx, func(ctx context.Context) (jetstream.Consumer, error) {
		return js.CreateOrUpdateConsumer(ctx, stream, config)
	})
}

// open leaves a stream that exists as it is, so that an operator's own limits stay.
func (js *session) open(ctx context.Context, s stream) (jetstream.Stream, error) {
	found, err := js.find(ctx, s.name())
	if !errors.Is(err, jetstream.ErrStreamNotFound) {
		return found, err
	}
	config := s.limits
	if config.Name, config.Replicas = s.name(), copies; config.Subjects == nil {
		config.Subjects = []string{s.subject(">")}
	}
	// Only this answer tells for sure whether the server is alone: a connection may come back to another.
	create := func(ctx context.Context) (jetstream.Stream, error) { return js.CreateStream(ctx, config) }
	for {
		found, err = ask(ctx, create)
		switch refusal, _ := errors.AsType[*jetstream.APIError](err); {
		case refusal != nil && refusal.ErrorCode == notClustered:
			config.Replicas = 1
			return ask(ctx, create)
		case refusal == nil || refusal.ErrorCode != noPeers || !strings.Contains(refusal.Description, "offline"):
			return found, err
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return nil, err
		}
	}
}

// publish returns when a message is on disk. It makes the stream if there is none.
func (js *session) publish(ctx context.Context, s stream, message *nats.Msg) error {
	if err := js.disk.Room(); err != nil {
		return err
	}
	_, err := js.PublishMsg(ctx, message, jetstream.WithRetryAttempts(0))
	if errors.Is(err, jetstream.ErrNoStreamResponse) {
		if _, err = js.open(ctx, s); err == nil {
			err = js.insist(ctx, message)
		}
	}
	return err
}

// insist waits out the election of a stream's leader.
func (js *session) insist(ctx context.Context, message *nats.Msg) error {
	_, err := js.PublishMsg(ctx, message, jetstream.WithRetryAttempts(int(patience/pause)), jetstream.WithRetryWait(pause))
	return err
}

// in works on a stream that exists, and otherwise returns ErrNotFound.
func (s *Store) in(ctx context.Context, name string, do func(context.Context, jetstream.Stream) error) error {
	return s.do(ctx, func(ctx context.Context, js *session) error {
		found, err := js.find(ctx, name)
		if err != nil {
			return err
		}
		return do(ctx, found)
	})
}

func (s *Store) last(ctx context.Context, from stream, subject string) (data []byte, err error) {
	err = s.in(ctx, from.name(), func(ctx context.Context, found jetstream.Stream) error {
		message, err := ask(ctx, func(ctx context.Context) (*jetstream.RawStreamMsg, error) {
			return found.GetLastMsgForSubject(ctx, from.subject(subject))
		})
		if err == nil {
			data = message.Data
		}
		return err
	})
	return data, err
}

// purge removes the messages of a subject, if there are any.
func (s *Store) purge(ctx context.Context, name, subject string) error {
	return unlessMissing(s.removeIn(ctx, name, func(ctx context.Context, from jetstream.Stream) error {
		return from.Purge(ctx, jetstream.WithPurgeSubject(subject))
	}))
}
