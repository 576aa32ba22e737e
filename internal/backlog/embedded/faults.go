package embedded

import (
	"context"
	"fmt"
	"log/slog"
	"regexp"
	"sync"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"rouse.dev/rouse/internal/disk"
)

// A logger is where a server tells of its faults. It has no other way.
type logger struct {
	dir string
	// fatal has the first error that the server's own logger would answer with an exit.
	fatal chan error
	// broken is closed when a write has failed.
	broken    chan struct{}
	breakOnce sync.Once
}

func newLogger(dir string) *logger {
	return &logger{dir: dir, fatal: make(chan error, 1), broken: make(chan struct{})}
}

var failedWrite = regexp.MustCompile(`(?i)critical write error|JetStream out of .*will be disabled`)

func (*logger) Noticef(string, ...any) {}
func (*logger) Debugf(string, ...any)  {}
func (*logger) Tracef(string, ...any)  {}

func (*logger) Warnf(format string, args ...any) {
	slog.Warn("the event storage says: " + fmt.Sprintf(format, args...))
}

func (l *logger) Errorf(format string, args ...any) {
	if l.Warnf(format, args...); failedWrite.MatchString(fmt.Sprintf(format, args...)) {
		l.breakOnce.Do(func() { close(l.broken) })
	}
}

func (l *logger) Fatalf(format string, args ...any) {
	l.Warnf(format, args...)
	select {
	case l.fatal <- fmt.Errorf(format, args...):
	default:
	}
}

// AwaitRestart returns when ctx ends, or when a server of Start needs a restart and its disk has room for
// that. After one failed write, as on a full disk, a stream refuses all further ones until then.
func AwaitRestart(ctx context.Context, s *server.Server) {
	log := s.Logger().(*logger)
	select {
	case <-log.broken:
	case <-ctx.Done():
		return
	}
	for {
		select {
		case <-time.After(time.Second):
		case <-ctx.Done():
			return
		}
		const room = 16 << 20 // two blocks of a stream
		if disk.Measure(log.dir).Usable >= room {
			slog.Info("the event storage can write again, and restarts")
			return
		}
	}
}
