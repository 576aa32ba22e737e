package backlog

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"rouse.dev/rouse/internal/event"
)

const (
	brokerKind = "broker"
	// A Broker's stream has room for twice a queue's limits. The second half is for replies, without
	// which the events of a full Broker could not be finished.
	brokerRoom = 2
)

// A Broker keeps an event until each reader that it had then is done with it.
type Broker struct {
	store  *Store
	stream stream
}

// Broker names one by its UID. Open must have made it before any other use.
func (s *Store) Broker(id string) Broker {
	return Broker{s, stream{brokerKind, id, queueLimits(jetstream.InterestPolicy, brokerRoom)}}
}

// Open makes the Broker's stream if there is none. That takes events only once it has all of the
// readers, which are UIDs, since it would drop those that came sooner.
func (b Broker) Open(ctx context.Context, readers ...string) error {
	closed := b.stream
	closed.limits.Subjects = []string{b.stream.subject("closed")}
	var config jetstream.StreamConfig
	err := b.store.do(ctx, func(ctx context.Context, js *session) error {
		found, err := js.open(ctx, closed)
		if err == nil {
			config = found.CachedInfo().Config
		}
		return err
	})
	if err != nil || !slices.Equal(config.Subjects, closed.limits.Subjects) {
		return err
	}
	for _, reader := range readers {
		err := b.store.do(ctx, func(ctx context.Context, js *session) error {
			_, err := js.CreateConsumer(ctx, config.Name, brokerReader(reader, 1))
			return err
		})
		if err != nil && !errors.Is(err, jetstream.ErrConsumerExists) {
			return err
		}
	}
	config.Subjects = []string{b.stream.subject(">")}
	return b.store.do(ctx, func(ctx context.Context, js *session) error {
		_, err := js.UpdateStream(ctx, config)
		return err
	})
}

func brokerReader(name string, atOnce int) jetstream.ConsumerConfig {
	config := ConsumerConfig(name, atOnce)
	config.DeliverPolicy = jetstream.DeliverNewPolicy
	return config
}

// Put returns when an event is on disk.
func (b Broker) Put(ctx context.Context, e *event.Event) error {
	if err := b.store.Disk.Room(); err != nil {
		return err
	}
	js, err := b.store.session()
	if err != nil {
		return err
	}
	if js.gauges.full(ctx, js, b.stream.name()) {
		return ErrFull
	}
	return b.PutReply(ctx, e)
}

// PutReply is Put with the room that is kept for replies.
func (b Broker) PutReply(ctx context.Context, e *event.Event) error {
	return b.store.do(ctx, func(ctx context.Context, js *session) error {
		return js.insist(ctx, &nats.Msg{Subject: b.stream.subject("-"), Data: e.Encode()})
	})
}

// Read is Consume for one reader. A new one begins with the events that come next.
func (b Broker) Read(ctx context.Context, reader string, progress Progress, atOnce int, handle func(context.Context, *event.Event) error) error {
	consumer, err := with(ctx, b.store, func(ctx context.Context, js *session) (jetstream.Consumer, error) {
		return js.join(ctx, b.stream.name(), brokerReader(reader, atOnce))
	})
	if errors.Is(err, ErrNotFound) {
		return errors.New("the event storage does not have the Broker yet")
	}
	if err != nil {
		return err
	}
	return b.store.consumeEvents(ctx, consumer, progress, handle)
}

// A reading is believed for gaugeLife, and maxGauges of them are kept.
const gaugeLife, maxGauges = 100 * time.Millisecond, 1024

// gauges know which Brokers have only the room for replies left.
type gauges struct {
	mu       sync.Mutex
	readings map[string]*reading // by stream
}

type reading struct {
	taken time.Time
	full  bool
}

// full lets one caller ask, while the others go by the last answer. So does that one, if none comes soon.
func (g *gauges) full(ctx context.Context, js *session, stream string) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	last := g.readings[stream]
	if last == nil {
		if last = new(reading); g.readings == nil || len(g.readings) == maxGauges {
			g.readings = map[string]*reading{}
		}
		g.readings[stream] = last
	}
	if time.Since(last.taken) < gaugeLife {
		return last.full
	}
	last.taken = time.Now()
	g.mu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	found, err := js.Stream(ctx, stream)
	g.mu.Lock()
	if err == nil {
		info := found.CachedInfo()
		past := func(used uint64, limit int64) bool { return limit > 0 && used >= uint64(limit)/brokerRoom }
		last.full = past(info.State.Msgs, info.Config.MaxMsgs) || past(info.State.Bytes, info.Config.MaxBytes)
	}
	return last.full
}
