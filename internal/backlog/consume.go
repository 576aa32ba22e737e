package backlog

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// A message whose reader has died comes again after ackWait. A living reader says at each beat that it
// is still at work, so a long call is not repeated.
const ackWait, beat = 10 * time.Second, 2 * time.Second

// Progress is told how a reader fares.
type Progress interface {
	// Reading says that nothing that happens from now on will be missed.
	Reading()
	// Failing says that the server does not answer, until the next Reading.
	Failing(error)
	// SetLag says how many events wait or are under way.
	SetLag(int64)
}

// ConsumerConfig returns what Consume needs of a durable consumer. With atOnce at 1, order is kept.
func ConsumerConfig(name string, atOnce int) jetstream.ConsumerConfig {
	return jetstream.ConsumerConfig{Durable: name, AckPolicy: jetstream.AckExplicitPolicy, AckWait: ackWait, MaxAckPending: atOnce}
}

// Consume calls handle for each message, in as many goroutines as the consumer's MaxAckPending, and
// acknowledges the message if that returns nil. It returns when ctx ends or the consumer fails, and then
// only after every handle has: their context ends first.
func Consume(ctx context.Context, consumer jetstream.Consumer, progress Progress, handle func(context.Context, jetstream.Msg) error) error {
	return consume(ctx, consumer, progress, new(hold), handle)
}

func consume(ctx context.Context, consumer jetstream.Consumer, progress Progress, hold *hold, handle func(context.Context, jetstream.Msg) error) error {
	first := consumer.CachedInfo() // which keepAlive replaces
	r := &reader{consumer: consumer, progress: progress, handle: handle, hold: hold, held: map[uint64]jetstream.Msg{}, busy: make(chan struct{}, 1)}
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	pulling, err := consumer.Consume(func(message jetstream.Msg) { r.take(ctx, message) },
		jetstream.PullMaxMessages(2*first.Config.MaxAckPending),
		jetstream.ConsumeErrHandler(func(_ jetstream.ConsumeContext, err error) {
			if errors.Is(err, jetstream.ErrConsumerDeleted) || errors.Is(err, jetstream.ErrConnectionClosed) {
				fail(err)
			}
			r.wake() // the client pulls again by itself, but would not notice that the consumer has gone
		}))
	if err != nil {
		return err
	}
	progress.Reading()
	r.wake()
	var beating sync.WaitGroup
	defer beating.Wait()
	alive, done := context.WithCancel(context.WithoutCancel(ctx))
	defer done()
	beating.Go(func() { r.keepAlive(alive, fail) })

	closed := pulling.Closed()
	select {
	case <-ctx.Done():
	case <-closed:
		fail(jetstream.ErrConnectionClosed)
	}
	pulling.Stop()
	r.mu.Lock()
	r.stopped = true
	r.mu.Unlock()
	r.handlers.Wait()
	return fmt.Errorf("reading the stream %s: %w", first.Stream, context.Cause(ctx))
}

type reader struct {
	consumer jetstream.Consumer
	progress Progress
	handle   func(context.Context, jetstream.Msg) error
	hold     *hold
	handlers sync.WaitGroup
	busy     chan struct{}

	mu      sync.Mutex
	held    map[uint64]jetstream.Msg // by sequence; the server hands out MaxAckPending at most
	stopped bool
}

func (r *reader) wake() {
	select {
	case r.busy <- struct{}{}:
	default:
	}
}

func (r *reader) take(ctx context.Context, message jetstream.Msg) {
	meta, err := message.Metadata()
	if err != nil {
		return
	}
	sequence := meta.Sequence.Stream
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.stopped || r.held[sequence] != nil { // it comes again if the server was away for some beats
		return
	}
	r.held[sequence] = message
	r.wake()
	r.handlers.Go(func() {
		if ctx.Err() == nil && r.handle(ctx, message) == nil {
			_ = r.hold.remove(ctx, func() error { // or else it comes again
				last, cancel := context.WithTimeout(context.WithoutCancel(ctx), ackWait/2)
				defer cancel()
				return message.DoubleAck(last)
			})
		} else {
			_ = message.NakWithDelay(beat / 4) // by when this reader has stopped pulling
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		delete(r.held, sequence)
	})
}

// keepAlive also follows the lag. It has no timer while there is nothing to do.
func (r *reader) keepAlive(ctx context.Context, fail func(error)) {
	const tolerated = 3 // an election takes about so many beats
	for failures := 0; ctx.Err() == nil; {
		select {
		case <-r.busy:
		case <-ctx.Done():
			return
		}
		next := time.After(beat)
		r.mu.Lock()
		held := slices.Collect(maps.Values(r.held))
		r.mu.Unlock()
		for _, message := range held {
			_ = message.InProgress()
		}
		asking, cancel := context.WithTimeout(ctx, beat)
		info, err := r.consumer.Info(asking)
		switch cancel(); {
		case err == nil:
			if failures > tolerated {
				r.progress.Reading()
			}
			failures = 0
			r.progress.SetLag(int64(info.NumPending) + int64(info.NumAckPending))
		case errors.Is(err, jetstream.ErrConsumerNotFound), errors.Is(err, jetstream.ErrStreamNotFound):
			fail(err)
		case ctx.Err() == nil:
			if failures++; failures == tolerated+1 {
				r.progress.Failing(fmt.Errorf("JetStream does not answer: %w", err))
			}
		}
		if err != nil || len(held) > 0 || info.NumPending > 0 || info.NumAckPending > 0 {
			r.wake()
		}
		select {
		case <-next:
		case <-ctx.Done():
		}
	}
}
