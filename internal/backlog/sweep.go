package backlog

import (
	"context"
	"errors"
	"strings"

	"github.com/nats-io/nats.go/jetstream"
)

// A Holding is something that the store keeps for an object or a namespace.
type Holding struct {
	// Owner is the UID of that object or namespace.
	Owner string
	// Waiting counts the events of a queue.
	Waiting uint64

	stream, consumer, subject string
}

// Holdings lists all that is kept. To find what is orphaned, look at the objects only afterwards.
func (s *Store) Holdings(ctx context.Context) (all []Holding, err error) {
	var brokers []string
	err = s.do(ctx, func(ctx context.Context, js *session) error {
		streams := js.ListStreams(ctx)
		for info := range streams.Info() {
			h := Holding{stream: info.Config.Name}
			kind, key := splitName(h.stream)
			h.Owner, _, _ = strings.Cut(key, "_")
			switch kind {
			case brokerKind:
				brokers = append(brokers, h.stream)
			case queueKind:
				h.Waiting = info.State.Msgs
			case resultsKind, deadKind:
			default:
				continue
			}
			all = append(all, h)
		}
		return streams.Err()
	})
	if err != nil {
		return nil, err
	}
	inside := func(name string, list func(context.Context, jetstream.Stream) error) {
		err = errors.Join(err, unlessMissing(s.in(ctx, name, list)))
	}
	for _, name := range brokers {
		inside(name, func(ctx context.Context, broker jetstream.Stream) error {
			readers := broker.ConsumerNames(ctx)
			for reader := range readers.Name() {
				all = append(all, Holding{Owner: reader, stream: name, consumer: reader})
			}
			return readers.Err()
		})
	}
	inside(checkpoints.name(), func(ctx context.Context, from jetstream.Stream) error {
		info, err := from.Info(ctx, jetstream.WithSubjectFilter(checkpoints.subject(">")))
		if err != nil {
			return err
		}
		for subject := range info.State.Subjects {
			owner, _, _ := strings.Cut(strings.TrimPrefix(subject, checkpoints.subject("")), ".")
			all = append(all, Holding{Owner: owner, stream: checkpoints.name(), subject: subject})
		}
		return nil
	})
	return all, err
}

// Drop removes a holding for good.
func (s *Store) Drop(ctx context.Context, h Holding) error {
	if h.subject != "" {
		return s.purge(ctx, h.stream, h.subject)
	}
	return unlessMissing(s.remove(ctx, func() error {
		return s.do(ctx, func(ctx context.Context, js *session) error {
			if h.consumer != "" {
				return js.DeleteConsumer(ctx, h.stream, h.consumer)
			}
			return js.DeleteStream(ctx, h.stream)
		})
	}))
}
