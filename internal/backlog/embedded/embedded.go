// Package embedded runs the NATS server that holds the backlog, inside this process.
package embedded

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// Options returns those of a server that keeps its streams in dir, and syncs before it acknowledges.
func Options(dir string) *server.Options {
	return &server.Options{
		JetStream: true, StoreDir: dir, SyncAlways: true, NoSigs: true, DisableJetStreamBanner: true,
		// A stream's limit counts as reserved, though few are ever near it.
		JetStreamMaxStore: 1 << 60, JetStreamMaxMemory: 1 << 20,
		MaxPayload: 8 << 20, // the most that it takes with no warning
	}
}

// Start returns a server that takes connections.
func Start(options *server.Options) (*server.Server, error) {
	s, err := server.NewServer(options)
	if err != nil {
		return nil, err
	}
	fatal := make(logger, 1)
	s.SetLogger(fatal, false, false)
	s.Start() // which has read the streams when it returns
	select {
	case err = <-fatal:
	default:
		if s.ReadyForConnections(10 * time.Second) {
			return s, nil
		}
		err = errors.New("its server has not started")
	}
	s.Shutdown()
	s.WaitForShutdown()
	return nil, err
}

// logger passes on the first fatal error, which the server's own would answer with an exit.
type logger chan error

func (logger) Noticef(string, ...any) {}
func (logger) Debugf(string, ...any)  {}
func (logger) Tracef(string, ...any)  {}
func (logger) Warnf(format string, args ...any) {
	slog.Warn("the event storage says: " + fmt.Sprintf(format, args...))
}
func (l logger) Errorf(format string, args ...any) { l.Warnf(format, args...) }
func (l logger) Fatalf(format string, args ...any) {
	l.Warnf(format, args...)
	select {
	case l <- fmt.Errorf(format, args...):
	default:
	}
}

// A Server starts at the first Dial, and listens on no port.
type Server struct {
	Dir string

	mu      sync.Mutex
	running *server.Server
}

// Used reports whether a server has ever run in the folder.
func (s *Server) Used() bool {
	_, err := os.Stat(s.Dir)
	return err == nil
}

// Dial is a backlog.Dialer.
func (s *Server) Dial() (conn *nats.Conn, replicas int, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running == nil {
		options := Options(s.Dir)
		options.DontListen = true
		if s.running, err = Start(options); err != nil {
			return nil, 0, err
		}
	}
	conn, err = nats.Connect("", nats.InProcessServer(s.running), nats.NoReconnect())
	return conn, 1, err
}

// Close stops the server, if it runs.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running != nil {
		s.running.Shutdown()
		s.running.WaitForShutdown()
		s.running = nil
	}
}
