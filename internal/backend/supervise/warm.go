package supervise

import (
	"container/list"
	"context"
	"sync"
	"time"

	"rouse.dev/rouse/internal/backend"
)

const (
	// containerWeight is what a container's parked process, namespaces and cgroups count for in the sleep
	// budget. A frozen one counts for its working set too.
	containerWeight = 4 << 20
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

// A keeper holds a frozen instance or a prepared sandbox for the revisions that went to zero most
// recently, within the sleep budget. It prepares one at a time. Its lock is taken last.
type keeper struct {
	fleet *Fleet
	work  chan struct{}

	mu     sync.Mutex
	recent list.List // of *Launcher, newest first
	weight int64     // of them all
}

func (k *keeper) want(l *Launcher, on bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	switch {
	case l.wantsWarm == on:
	case on:
		k.admit(l)
	default:
		l.wantsWarm = false
		k.evict(l)
	}
}

func (k *keeper) admit(l *Launcher) {
	l.wantsWarm, l.place = true, k.recent.PushFront(l)
	k.setWeight(l, l.preparedWeight())
	k.trim(l)
	signal(k.work)
}

func (l *Launcher) preparedWeight() int64 {
	return containerWeight * int64(len(l.revision.Spec.Containers))
}

// keep freezes an instance, in place of anything else that its revision has.
func (k *keeper) keep(i *instance) {
	k.mu.Lock()
	defer k.mu.Unlock()
	l := i.launcher
	k.evict(l)
	l.frozen = i
	l.taken.Add(1)
	i.sleep()
	k.admit(l)
}

// weigh takes in what an instance holds, now that it is frozen.
func (k *keeper) weigh(i *instance, memory int64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if l := i.launcher; l.frozen == i {
		k.setWeight(l, l.preparedWeight()+memory)
		k.trim(l)
	}
}

// lose ends an instance that is no longer ready, if it is kept.
func (k *keeper) lose(i *instance) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if i.launcher.frozen == i {
		k.empty(i.launcher)
	}
}

func (k *keeper) take(l *Launcher) (*instance, *preparation) {
	k.mu.Lock()
	defer k.mu.Unlock()
	frozen, prepared := l.frozen, l.prepared
	if l.frozen, l.prepared, l.wantsWarm = nil, nil, false; frozen != nil {
		l.taken.Add(-1)
	}
	k.evict(l)
	return frozen, prepared
}

func (k *keeper) depth(l *Launcher) backend.Depth {
	k.mu.Lock()
	defer k.mu.Unlock()
	if l.frozen != nil {
		return backend.Frozen
	}
	if p := l.prepared; p != nil {
		select {
		case <-p.done:
			if p.sandbox != nil {
				return backend.Prepared
			}
		default:
		}
	}
	return backend.Cold
}

// SleepMemory returns how much of the sleep budget is in use, in bytes.
func (f *Fleet) SleepMemory() int64 {
	f.warm.mu.Lock()
	defer f.warm.mu.Unlock()
	return f.warm.weight
}

func (k *keeper) discardFrozen(l *Launcher) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if l.frozen != nil {
		k.empty(l)
	}
}

func (k *keeper) renew(l *Launcher) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.empty(l)
}

func (k *keeper) dropAll() {
	k.mu.Lock()
	defer k.mu.Unlock()
	for k.recent.Len() > 0 {
		k.evict(k.recent.Front().Value.(*Launcher))
	}
}

func (k *keeper) setWeight(l *Launcher, weight int64) {
	k.weight += weight - l.weight
	l.weight = weight
}

// trim sends the revisions that have slept longest deeper, a step at a time, until the budget holds. If the
// one that has grown could never fit, it goes first, and does not drive out the others in vain.
func (k *keeper) trim(grown *Launcher) {
	for budget := k.fleet.options.SleepMemory; k.weight > budget; {
		l := grown
		if l.weight <= budget {
			l = k.recent.Back().Value.(*Launcher)
		}
		if l.weight > l.preparedWeight() {
			k.empty(l)
		} else {
			k.evict(l)
		}
	}
}

// evict leaves a revision cold.
func (k *keeper) evict(l *Launcher) {
	if l.place != nil {
		k.recent.Remove(l.place)
	}
	l.place = nil
	k.empty(l)
}

// empty throws away what a revision has. If it keeps its place, a sandbox will be prepared for it.
func (k *keeper) empty(l *Launcher) {
	if p := l.prepared; p != nil {
		p.cancel()
		k.fleet.tasks.Go(func() {
			if <-p.done; p.sandbox != nil {
				p.sandbox.Close()
			}
		})
	}
	if i := l.frozen; i != nil {
		k.fleet.tasks.Go(func() {
			defer l.taken.Add(-1)
			grace, cancel := context.WithTimeout(k.fleet.killing, shortGrace)
			defer cancel()
			i.Stop(grace)
		})
	}
	if l.prepared, l.frozen = nil, nil; l.place == nil {
		k.setWeight(l, 0)
		return
	}
	k.setWeight(l, l.preparedWeight())
	signal(k.work)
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
		if l.prepared != nil || l.frozen != nil {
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
