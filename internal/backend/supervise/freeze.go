package supervise

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backend"
)

// freezes is off for a service unless it asks, as programs written for Knative expect SIGTERM.
func freezes(revision *servingv1.Revision) bool {
	if idle, ok := revision.Annotations[servingv1.IdleAnnotation]; ok {
		return idle == servingv1.IdleFreeze
	}
	return revision.Labels[functions.CreatedByLabel] == functions.CreatedBy
}

// ice is an instance's frozen state. The request path only sets wanted. Each change is followed by a
// call of follow, in whatever order, which brings the rest into line.
type ice struct {
	wanted atomic.Bool

	mu       sync.Mutex
	checks   int           // probes under way, which a freeze waits for
	thawed   chan struct{} // nil while the instance is awake
	programs []Freezable   // those that are frozen
}

// freezables returns nil unless every container runs, and can be frozen.
func (i *instance) freezables() (all []Freezable) {
	for index := range i.running {
		c := i.running[index].Load()
		if c == nil {
			return nil
		}
		program, ok := (*c).(Freezable)
		if !ok {
			return nil
		}
		all = append(all, program)
	}
	return all
}

func (i *instance) sleep() {
	i.ice.wanted.Store(true)
	i.launcher.fleet.tasks.Go(i.follow)
}

func (i *instance) wake(report func(backend.State)) {
	i.ice.wanted.Store(false)
	i.launcher.fleet.tasks.Go(func() {
		i.follow()
		i.record.Load().Hide(false)
		i.health.resume(report, func() bool {
			programs := i.freezables()
			return programs == nil || slices.ContainsFunc(programs, Freezable.Ending)
		})
	})
}

// thaw comes before any signal, which a frozen program could not handle.
func (i *instance) thaw() {
	i.ice.wanted.Store(false)
	i.follow()
}

func (i *instance) follow() {
	ice := &i.ice
	ice.mu.Lock()
	defer ice.mu.Unlock()
	switch wanted := ice.wanted.Load(); {
	case wanted:
		if ice.thawed == nil {
			ice.thawed = make(chan struct{})
			i.record.Load().Hide(true)
		}
		if ice.checks == 0 && ice.programs == nil {
			i.freezeLocked()
		}
	case ice.thawed != nil:
		for _, program := range ice.programs {
			Untidy((*i.sandbox.Load()).Pod(), program.Thaw())
		}
		close(ice.thawed)
		ice.thawed, ice.programs = nil, nil
	}
}

func (i *instance) freezeLocked() {
	var err error
	i.ice.programs = i.freezables()
	for _, program := range i.ice.programs {
		err = errors.Join(err, program.Freeze())
	}
	if err != nil {
		slog.Warn("cannot freeze an idle instance, which is stopped", "instance", (*i.sandbox.Load()).Pod().Name, "error", err)
	}
	if usage, ok := i.Usage(); ok && err == nil {
		i.launcher.fleet.warm.weigh(i, usage.Memory)
	} else {
		i.launcher.fleet.warm.lose(i)
	}
}

// ifAwake runs a check with no freeze in its midst. While the instance sleeps it waits instead, with no timer.
func (i *instance) ifAwake(ctx context.Context, check func()) {
	ice := &i.ice
	ice.mu.Lock()
	thawed := ice.thawed
	if thawed == nil {
		ice.checks++
	}
	ice.mu.Unlock()
	if thawed != nil {
		select {
		case <-thawed:
		case <-ctx.Done():
		}
		return
	}
	check()
	ice.mu.Lock()
	ice.checks--
	ice.mu.Unlock()
	i.follow()
}
