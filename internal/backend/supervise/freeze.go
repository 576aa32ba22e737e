package supervise

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"rouse.dev/rouse/internal/backend"
)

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
			if err := program.Thaw(); err != nil {
				slog.Warn("cannot thaw a container, which is restarted", "instance", i.name(), "error", err)
				program.Kill()
			}
		}
		close(ice.thawed)
		ice.thawed, ice.programs = nil, nil
	}
}

func (i *instance) freezeLocked() {
	var err error
	var memory int64
	i.ice.programs = i.freezables()
	for _, program := range i.ice.programs {
		usage, usageErr := program.Usage()
		memory, err = memory+usage.Memory, errors.Join(err, usageErr, program.Freeze())
	}
	if err != nil {
		slog.Warn("cannot freeze or weigh an idle instance, which is stopped", "instance", i.name(), "error", err)
	}
	if err != nil || i.ice.programs == nil {
		i.launcher.fleet.warm.lose(i)
	} else {
		i.launcher.fleet.warm.weigh(i, memory)
	}
}

func (i *instance) name() string { return (*i.sandbox.Load()).Pod().Name }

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
