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
	// ErrFull says that a stream has reached its limit.
	ErrFull = errors.New("the backlog is full")
	// ErrTooLarge says that the server takes no message of this size.
	ErrTooLarge = errors.New("it is larger than the event storage takes")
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

// with runs a few requests within one bound of time, and turns the server's errors into this package's.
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

func (s *Store) do(ctx context.Context, do func(context.Context, *session) error) error {
	_, err := with(ctx, s, func(ctx context.Context, js *session) (struct{}, error) { return struct{}{}, do(ctx, js) })
	return err
}

func unlessMissing(err error) error {
	if errors.Is(err, ErrNotFound) {
		return nil
	}
	return err
}
