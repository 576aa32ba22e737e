// Package backlog keeps in NATS JetStream what must outlive a process: queues of events, dead letters,
// results of asynchronous calls, and sources' checkpoints. It imports nothing of Kubernetes.
package backlog

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"rouse.dev/rouse/internal/disk"
)

// patience bounds one request to the server.
const patience = 10 * time.Second

var (
	// ErrFull says that a stream has reached its limit, and ErrTooLarge that the server takes no message of this size.
	ErrFull, ErrTooLarge = errors.New("the backlog is full"), errors.New("it is larger than the event storage takes")
	// ErrNotFound says that nothing is stored under a name.
	ErrNotFound = errors.New("not found")

	errClosed = errors.New("the event storage is closed")
)

// A Dialer connects to the server.
type Dialer func() (*nats.Conn, error)

// A Store connects at its first use, and again when the connection has closed for good.
type Store struct {
	// Disk, if not nil, is that of a server in this process. It is set before any use.
	Disk *disk.Guard

	dial Dialer
	hold hold

	mu      sync.Mutex
	current *session
	closed  bool
}

type session struct {
	jetstream.JetStream
	gauges gauges
	disk   *disk.Guard
}

// New does not dial yet.
func New(dial Dialer) *Store { return &Store{dial: dial} }

func (s *Store) session() (*session, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return nil, errClosed
	}
	if s.current == nil || s.current.Conn().IsClosed() {
		_ = s.Disk.Spare(disk.Chore) // for the server's start
		conn, err := s.dial()
		if err != nil {
			return nil, fmt.Errorf("cannot reach the event storage: %w", err)
		}
		js, err := jetstream.New(conn)
		if err != nil {
			conn.Close()
			return nil, err
		}
		s.current = &session{JetStream: js, disk: s.Disk}
	}
	return s.current, nil
}

// Redial drops the connection, for when the server's address has changed.
func (s *Store) Redial() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.current != nil {
		s.current.Conn().Close()
	}
}

// Close ends the connection, and refuses all further use.
func (s *Store) Close() {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	s.Redial()
}

// with runs a few requests within one bound of time.
func with[T any](ctx context.Context, s *Store, do func(context.Context, *session) (T, error)) (result T, err error) {
	js, err := s.session()
	if err != nil {
		return result, err
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	result, err = do(ctx, js)
	refusal, _ := errors.AsType[*jetstream.APIError](err)
	switch {
	case err == nil, errors.As(err, new(disk.FullError)):
	case errors.Is(err, jetstream.ErrStreamNotFound), errors.Is(err, jetstream.ErrConsumerNotFound), errors.Is(err, jetstream.ErrMsgNotFound):
		err = ErrNotFound
	case errors.Is(err, nats.ErrMaxPayload):
		err = ErrTooLarge
	case refusal != nil && refusal.ErrorCode == storeFailed && strings.HasPrefix(refusal.Description, "maximum"):
		err = ErrFull
	default:
		err = fmt.Errorf("the event storage has failed: %w", err)
	}
	return result, err
}

const (
	// storeFailed is also the code of a full disk, so only the description tells a limit.
	storeFailed = 10077
	// notClustered is a single server's answer to a stream with copies.
	notClustered = 10074
	// noPeers is also the answer of a cluster that has just formed, until its leader has heard from the others.
	noPeers = 10005
	copies  = 3
)

func (s *Store) do(ctx context.Context, do func(context.Context, *session) error) error {
	_, err := with(ctx, s, func(ctx context.Context, js *session) (struct{}, error) { return struct{}{}, do(ctx, js) })
	return err
}

// pause is between the tries of what a cluster will soon be able to do.
const pause = 100 * time.Millisecond

// A stream is named rouse-KIND-KEY, and has the subjects rouse.KIND.KEY.>.
type stream struct {
	kind, key string
	limits    jetstream.StreamConfig
}

func (s stream) name() string               { return "rouse-" + s.kind + "-" + s.key }
func (s stream) subject(rest string) string { return "rouse." + s.kind + "." + s.key + "." + rest }

// ask is for a request that may be made twice. A cluster leaves one unanswered that comes while its stream
// has no leader, as a new one has not.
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
