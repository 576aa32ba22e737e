package gateway

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// A latch is a context with no parent, for one request. Unlike the standard one, it makes no channel
// until someone waits, and no map to tell a connection of its end. Its zero value has not ended.
type latch struct {
	ended atomic.Bool

	mu    sync.Mutex
	done  chan struct{}
	hooks []func() // one for each try; nil once stopped
	first [1]func()
}

func (*latch) Deadline() (time.Time, bool) { return time.Time{}, false }
func (*latch) Value(any) any               { return nil }

func (l *latch) Err() error {
	if l.ended.Load() {
		return context.Canceled
	}
	return nil
}

func (l *latch) Done() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.done == nil {
		if l.done = make(chan struct{}); l.ended.Load() {
			close(l.done)
		}
	}
	return l.done
}

// AfterFunc keeps the contract of context.AfterFunc, which also calls it.
func (l *latch) AfterFunc(hook func()) (stop func() bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended.Load() {
		go hook()
		return func() bool { return false }
	}
	if l.hooks == nil {
		l.hooks = l.first[:0]
	}
	place := len(l.hooks)
	l.hooks = append(l.hooks, hook)
	return func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		pending := l.hooks[place] != nil && !l.ended.Load()
		l.hooks[place] = nil
		return pending
	}
}

func (l *latch) end() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ended.Swap(true) {
		return
	}
	if l.done != nil {
		close(l.done)
	}
	for _, hook := range l.hooks {
		if hook != nil {
			go hook()
		}
	}
}
