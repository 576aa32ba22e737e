package nats

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"rouse.dev/rouse/internal/backlog"
	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/event"
)

// drainTime is how long a stop goes on storing what has been received.
const drainTime = 10 * time.Second

// A subscription stores the messages that no stream holds.
type subscription struct {
	// held are the streams' subjects. They never change, since a message that came before a stream's
	// consumer was made must be stored even if it is looked at afterwards.
	held   []string
	retire context.CancelFunc
}

// subscribe replaces the subscription, unless it has these held subjects already. The two overlap, and as
// members of one group they miss nothing. The new one stores nothing until the old one has finished.
func (l *link) subscribe(ctx context.Context, held []string) (err error) {
	before := l.plain
	if before != nil && slices.Equal(before.held, held) {
		return nil
	}
	var after *subscription
	if !covers(held, l.subject) {
		if after, err = l.newSubscription(ctx, held); err != nil {
			return fmt.Errorf("cannot subscribe to %s: %w", l.subject, err)
		}
	}
	if l.plain = after; before != nil {
		before.retire()
	}
	return nil
}

func (l *link) newSubscription(ctx context.Context, held []string) (*subscription, error) {
	storing, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	earlier, emptied := l.emptied, make(chan struct{})
	awaitTurn := func() {
		if earlier != nil {
			<-earlier
		}
	}
	sub, err := l.conn.QueueSubscribe(l.subject, l.group, func(message *nats.Msg) {
		if !hidden(l.subject, message.Subject) && !overheard(l.subject, message) && !covers(held, message.Subject) {
			awaitTurn()
			l.store(ctx, storing, message)
		}
	})
	if err != nil {
		giveUp()
		return nil, err
	}
	closed := make(chan struct{})
	sub.SetClosedHandler(func(string) { close(closed) })
	wanted, retire := context.WithCancel(ctx)
	l.running.Go(func() {
		defer close(emptied)
		defer awaitTurn()
		defer giveUp()
		<-wanted.Done()
		if sub.Drain() != nil { // the connection has closed for good
			return
		}
		left := l.drain(ctx, sub)
		if left > 0 {
			slog.Warn("dropping NATS messages that could not be stored before a stop", "trigger", l.origin, "messages", left)
		}
		giveUp()
		if sub.Unsubscribe() == nil {
			<-closed
		}
	})
	// A refusal comes before the answer to this. Without an answer, the next connection subscribes again.
	if l.conn.FlushTimeout(patience) == nil && refuses(l.conn.LastError()) {
		retire()
		return nil, l.conn.LastError()
	}
	l.emptied = emptied
	return &subscription{held, retire}, nil
}

// drain waits until all that was received is stored, or for drainTime after ctx has ended, and returns
// how many messages are left. The client's own notice would wait for a server that is away.
func (l *link) drain(ctx context.Context, sub *nats.Subscription) int {
	deadline := time.Now().Add(drainTime)
	for ; ; time.Sleep(10 * time.Millisecond) {
		if ctx.Err() == nil {
			deadline = time.Now().Add(drainTime)
		}
		left, _, err := sub.Pending()
		if err != nil || left == 0 && !l.conn.IsConnected() || time.Now().After(deadline) {
			return left
		}
	}
}

// store insists until storing ends. Meanwhile later messages wait in the client, which has room for 64 MiB.
func (l *link) store(ctx, storing context.Context, message *nats.Msg) {
	sink, record := l.status.sink, l.record(rand.Text(), message.Subject, message.Data)
	record.Time = time.Now()
	e := record.Event()
	for failures := 0; storing.Err() == nil; failures++ {
		switch err := sink.Store().Queue(l.queue).Put(storing, record.ID, e); {
		case err == nil:
			return
		case errors.Is(err, backlog.ErrTooLarge):
			sink.Note(fmt.Errorf("a message of %d bytes is delivered without being stored: %w", len(e.Body), err))
			if l.deliverUnstored(ctx, e) != nil {
				slog.Warn("dropping a NATS message that is too large to store, at a stop", "trigger", l.origin, "bytes", len(e.Body))
			}
			return
		default:
			if dropped, _ := message.Sub.Dropped(); dropped > 0 {
				sink.Note(fmt.Errorf("%d messages were dropped, and others wait in memory: %w", dropped, err))
			} else {
				sink.Note(fmt.Errorf("messages wait in memory: %w", err))
			}
			delivery.Sleep(storing, backoff(failures))
		}
	}
}

// deliverUnstored lets the stored messages go first, if order is to be kept.
func (l *link) deliverUnstored(ctx context.Context, e *event.Event) error {
	sink := l.status.sink
	for looks := 0; sink.Concurrency() == 1; looks++ {
		if waiting, err := sink.Store().Queue(l.queue).Len(ctx); err == nil && waiting == 0 {
			break
		}
		if !delivery.Sleep(ctx, backoff(looks)) {
			return ctx.Err()
		}
	}
	return sink.Deliver(ctx, e)
}
