package nats

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"rouse.dev/rouse/internal/delivery"
)

// patience bounds a request to the server, and surveyEvery how long a new stream goes unseen.
const patience, surveyEvery = 5 * time.Second, 5 * time.Second

// A link is one connection, and all that reads through it.
type link struct {
	source
	status part
	conn   *nats.Conn
	js     jetstream.JetStream

	running sync.WaitGroup
	// changed asks for a survey at once.
	changed chan struct{}
	// barred ends when the server has forbidden this user to ask for streams.
	barred  context.Context
	readers sync.Map // has the names of the streams that are being read

	surveyed bool
	// plain is nil while streams hold the whole subject.
	plain *subscription
	// emptied is nil, or closes when the subscriptions so far have ended and stored what they have received.
	emptied chan struct{}
}

// listen returns when ctx ends, or the connection is of no more use.
func (s source) listen(ctx context.Context, status part) (err error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	barred, bar := context.WithCancel(context.Background())
	defer bar()
	l := &link{source: s, status: status, changed: make(chan struct{}, 1), barred: barred}
	unreachable := func(err error) error { return fmt.Errorf("cannot reach NATS at %s: %w", s.server.hosts, err) }
	l.conn, err = s.server.connect(ctx, nats.Name("rouse "+s.group), nats.NoEcho(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { status.Failing(unreachable(cmp.Or(err, nats.ErrDisconnected))) }),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) { status.Failing(unreachable(err)) }),
		nats.ReconnectHandler(func(*nats.Conn) { l.wake() }),
		nats.ClosedHandler(func(conn *nats.Conn) { fail(unreachable(cmp.Or(conn.LastError(), nats.ErrConnectionClosed))) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			switch {
			case barsStreams(err):
				bar()
			case refuses(err):
				fail(fmt.Errorf("NATS at %s refuses: %w", s.server.hosts, err))
			case errors.Is(err, nats.ErrSlowConsumer):
				slog.Warn("dropping NATS messages that come faster than they can be stored", "trigger", s.origin) // a status keeps only the last error
				status.sink.Note(errors.New("messages were dropped, since they came faster than they could be stored: keep the subject in a JetStream stream"))
			default:
				status.sink.Note(err)
			}
		}))
	if err != nil {
		return unreachable(err)
	}
	defer l.conn.Close()
	if l.js, err = jetstream.New(l.conn); err != nil {
		return err
	}
	defer l.running.Wait()
	for ctx.Err() == nil {
		if l.conn.IsConnected() {
			if err := l.adjust(ctx); ctx.Err() != nil {
				break
			} else if err != nil {
				status.Failing(err)
			} else if l.conn.IsConnected() {
				status.Reading()
			}
		}
		select {
		case <-l.changed:
			delivery.Sleep(ctx, backoff(0))
		case <-time.After(surveyEvery):
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// barsStreams knows the errors of a user who may use plain subjects only.
func barsStreams(err error) bool {
	return errors.Is(err, nats.ErrPermissionViolation) && (strings.Contains(err.Error(), `"$JS.API.STREAM.`) || strings.Contains(err.Error(), `"_INBOX.`))
}

func refuses(err error) bool {
	return errors.Is(err, nats.ErrMaxSubscriptionsExceeded) || errors.Is(err, nats.ErrPermissionViolation) && !barsStreams(err)
}

func (l *link) wake() {
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// adjust reads each stream that holds some of the subject, and subscribes to the rest.
func (l *link) adjust(ctx context.Context) error {
	first := !l.surveyed
	l.surveyed = true
	// A server without JetStream may lead to one with it, but more likely leaves the question unanswered.
	likely, _ := l.conn.ConnectedServerJetStream()
	if first && !likely {
		if err := l.subscribe(ctx, nil); err != nil {
			return err
		}
	}
	streams, err := l.survey(ctx)
	if err != nil {
		if likely && ctx.Err() == nil {
			l.status.sink.Note(fmt.Errorf("cannot ask which streams hold %s: %w", l.subject, err))
		}
		if first || !l.reading() { // to get a message twice is better than not to get it
			return l.subscribe(ctx, nil)
		}
		return nil
	}
	var held []string
	for _, stream := range streams {
		err = errors.Join(err, l.read(ctx, stream))
		held = append(held, stream.Subjects...)
	}
	if err != nil && l.plain != nil { // which goes on until a consumer can take its place
		return err
	}
	slices.Sort(held)
	return errors.Join(err, l.subscribe(ctx, held))
}

func (l *link) reading() bool {
	for range l.readers.Range {
		return true
	}
	return l.plain != nil
}
