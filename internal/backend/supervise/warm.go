package supervise

import (
	"container/list"
	"context"
	"sync"
	"time"
)

const (
	// maxPrepared bounds the prepared sandboxes, each of which holds some 3 MB.
	maxPrepared = 100
	// preparePatience is how long one preparation, such as one that pulls an image, holds up the next.
	preparePatience = time.Second
)

// A preparation is a sandbox that is made ahead of its instance. Whoever takes it from the keeper
// must use or discard it.
type preparation struct {
	cancel  context.CancelFunc
	done    chan struct{}
	sandbox Sandbox // nil after a failure, which the instance will meet again and report
}

// A keeper prepares sandboxes, one at a time, for the revisions that went to zero most recently.
type keeper struct {
	fleet *Fleet
	work  chan struct{}

	mu     sync.Mutex
	recent list.List // of *Launcher, newest first; at most maxPrepared
}

func (k *keeper) want(l *Launcher, on bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if l.wantsWarm == on {
		return
	}
	if l.wantsWarm = on; !on {
		k.evict(l)
		return
	}
	l.place = k.recent.PushFront(l)
	if k.recent.Len() > maxPrepared {
		k.evict(k.recent.Back().Value.(*Launcher))
	}
	signal(k.work)
}

func (k *keeper) take(l *Launcher) *preparation {
	k.mu.Lock()
	defer k.mu.Unlock()
	p := l.prepared
	l.prepared = nil
	return p
}

func (k *keeper) renew(l *Launcher) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.discard(l.prepared)
	l.prepared = nil
	signal(k.work)
}

func (k *keeper) dropAll() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for k.recent.Len() > 0 {
		k.evict(k.recent.Front().Value.(*Launcher))
	}
}

func (k *keeper) evict(l *Launcher) {
	if l.place != nil {
		k.recent.Remove(l.place)
	}
	k.discard(l.prepared)
	l.place, l.prepared = nil, nil
}

func (k *keeper) discard(p *preparation) {
	if p == nil {
		return
	}
	p.cancel()
	k.fleet.tasks.Go(func() {
		if <-p.done; p.sandbox != nil {
			p.sandbox.Close()
		}
	})
}

func (k *keeper) run() {
	for closing := k.fleet.closing; closing.Err() == nil; {
		next, patience := (<-chan struct{})(k.work), (<-chan time.Time)(nil)
		if p := k.prepareNext(); p != nil {
			next, patience = p.done, time.After(preparePatience)
		}
		select {
		case <-next:
		case <-patience:
		case <-closing.Done():
		}
	}
}

func (k *keeper) prepareNext() *preparation {
	k.mu.Lock()
	defer k.mu.Unlock()
	for e := k.recent.Front(); e != nil; e = e.Next() {
		l := e.Value.(*Launcher)
		if l.prepared != nil {
			continue
		}
		ctx, cancel := context.WithCancel(k.fleet.closing)
		p := &preparation{cancel: cancel, done: make(chan struct{})}
		l.prepared = p
		k.fleet.tasks.Go(func() {
			defer close(p.done)
			defer cancel()
			p.sandbox, _ = k.fleet.driver.NewSandbox(ctx, l.newPod(), func(string) {})
		})
		return p
	}
	return nil
}
