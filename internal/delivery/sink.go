package delivery

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"rouse.dev/rouse/internal/backlog"
)

// A Sink is the engine as one source sees it. Any goroutine may call its methods.
type Sink struct {
	engine   *Engine
	owner    Owner
	counters *counters
	feed     atomic.Pointer[Feed]
	slots    chan struct{}
	stop     context.CancelFunc
	ended    chan struct{}

	mu     sync.Mutex
	status Status
	told   bool // Changed has been called since the last look
}

// Concurrency is how many calls are made at a time. Further calls of Deliver wait.
func (s *Sink) Concurrency() int { return cap(s.slots) }

// Store is for a source's queue or checkpoints.
func (s *Sink) Store() *backlog.Store { return s.engine.options.Store }

// Reading says that nothing that happens at the source from now on will be missed. It undoes Failing.
func (s *Sink) Reading() {
	s.change(func(status *Status) { status.Reading, status.Failure = true, nil })
}

// Failing is for a source that cannot read, and goes on trying without returning from Run.
func (s *Sink) Failing(err error) {
	s.change(func(status *Status) {
		status.Reading, status.Failure = false, err
		status.LastError, status.LastErrorTime = brief(err.Error()), time.Now()
	})
}

// Note records an error that does not keep the source from reading.
func (s *Sink) Note(err error) {
	s.change(func(status *Status) { status.LastError, status.LastErrorTime = brief(err.Error()), time.Now() })
}

// SetLag says how many events wait or are under way.
func (s *Sink) SetLag(lag int64) { s.change(func(status *Status) { status.Lag = lag }) }

func (s *Sink) change(apply func(*Status)) {
	s.mu.Lock()
	before := s.status
	apply(&s.status)
	urgent := before.Reading != s.status.Reading || (before.Failure == nil) != (s.status.Failure == nil)
	tell := urgent || !s.told && (before.Lag != s.status.Lag || before.LastErrorTime != s.status.LastErrorTime)
	s.told = s.told || tell
	s.mu.Unlock()
	if tell {
		s.engine.options.Changed(s.owner, urgent)
	}
}

func (s *Sink) look() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.told = false
	return s.status
}

// brief makes one line, fit for a status, of text that a program or a server may have written.
func brief(text string) string {
	const most = 500
	printable := func(r rune) rune {
		if r < ' ' || r >= 0x7f && r < 0xa0 {
			return ' '
		}
		return r
	}
	return strings.Join(strings.Fields(strings.Map(printable, strings.ToValidUTF8(text[:min(len(text), most)], ""))), " ")
}
