// Package embedded runs the NATS server that holds the backlog, inside this process.
package embedded

import (
	"context"
	"errors"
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
		// Past this it drops a connection, which all readers share. They bound what is on its way to them.
		MaxPending: 1 << 40,
	}
}

// Start returns a server that takes connections.
func Start(options *server.Options) (*server.Server, error) {
	s, err := server.NewServer(options)
	if err != nil {
		return nil, err
	}
	log := newLogger(options.StoreDir)
	s.SetLogger(log, false, false)
	s.Start() // which has read the streams when it returns
	select {
	case err = <-log.fatal:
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

// A Server starts at the first Dial, and listens on no port.
type Server struct {
	Dir string

	mu      sync.Mutex
	running *server.Server
	// stop ends the goroutine that owns the running server, and ended is closed after that.
	stop  context.CancelFunc
	ended chan struct{}
}

// Used reports whether a server has ever run in the folder.
func (s *Server) Used() bool {
	_, err := os.Stat(s.Dir)
	return err == nil
}

// Dial is a backlog.Dialer. It also starts the server again, after that has stopped to mend.
func (s *Server) Dial() (*nats.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running != nil && !s.running.Running() {
		s.stopLocked()
	}
	if s.running == nil {
		options := Options(s.Dir)
		options.DontListen = true
		running, err := Start(options)
		if err != nil {
			return nil, err
		}
		ctx, stop := context.WithCancel(context.Background())
		ended := make(chan struct{})
		s.running, s.stop, s.ended = running, stop, ended
		go func() {
			defer close(ended)
			AwaitRestart(ctx, running)
			running.Shutdown()
			running.WaitForShutdown()
		}()
	}
	return nats.Connect("", nats.InProcessServer(s.running), nats.NoReconnect())
}

// Close stops the server, if it runs.
func (s *Server) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running != nil {
		s.stopLocked()
	}
}

func (s *Server) stopLocked() {
	s.stop()
	<-s.ended
	s.running = nil
}
