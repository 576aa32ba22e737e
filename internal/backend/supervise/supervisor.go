package supervise

import (
	"context"
	"io"
	"sync"
	"time"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/logs"
	"rouse.dev/rouse/internal/pods"
	"rouse.dev/rouse/internal/probe"
	"rouse.dev/rouse/internal/workload"
)

const (
	maxBackoff = 30 * time.Second
	// steadyRun is how long a program must have run for its end to be no part of a crash loop.
	steadyRun = 10 * time.Second
	// maxCrashes is how many short runs in a row are restarted with their requests held.
	maxCrashes = 3
	// shortGrace is the time between SIGTERM and SIGKILL for a program that is unhealthy or has
	// never been ready.
	shortGrace = 10 * time.Second
	// explainAfter is how long a start may take before the user is told what it waits for.
	explainAfter = 2 * time.Second
	// sidecarTrial is how long a container that gets no requests and has no probe must stay up to count
	// as ready: in an instance that is doubted, and after a run that was short or never ready.
	sidecarTrial = time.Second
)

// A supervisor keeps one container of an instance running, or runs an init container to success.
type supervisor struct {
	instance *instance
	sandbox  Sandbox
	record   *pods.Record
	slot     *slot
	index    int // in the instance's health

	// These end with the instance's, or when its sandbox is evicted.
	stopping, killing context.Context
}

// An outcome is how one run of a container went.
type outcome struct {
	Exit
	lasted    time.Duration
	wasReady  bool
	unhealthy error // the probe for which it was stopped
	// message is what the program left in its termination log, and output the end of what it printed.
	message, output string
}

func (v *supervisor) set(state backend.State) { v.instance.health.set(v.index, state) }

func (v *supervisor) run() {
	for failures, exited := 0, false; v.stopping.Err() == nil; {
		c, err := v.sandbox.Program(v.stopping, v.slot.index)
		var o outcome
		if err == nil {
			o, err = v.runOnce(c, v.trial(exited))
		}
		failures, exited = failures+1, exited || err == nil
		if o.lasted >= steadyRun && o.wasReady {
			failures, exited = 0, false
		}
		finished := v.stopping.Err() != nil || err == nil && v.slot.init && o.Code == 0
		switch {
		case finished:
		case err != nil:
			state := backend.CannotStart(err)
			v.record.Waiting(v.slot.index, state.Reason, state.Message)
			v.set(state)
		case !o.wasReady || failures > maxCrashes:
			state := v.failure(o)
			v.record.Waiting(v.slot.index, "CrashLoopBackOff", state.Message)
			v.set(state)
		}
		if c != nil {
			Untidy(v.sandbox.Pod(), c.Remove())
		}
		if finished {
			return
		}
		var mended <-chan struct{}
		if err != nil {
			mended = v.slot.mended
		}
		select {
		case <-time.After(backend.Backoff(failures, maxBackoff)):
		case <-mended:
		case <-v.stopping.Done():
		}
	}
}

// trial returns how long the container must stay up before its readiness is looked at.
func (v *supervisor) trial(exited bool) time.Duration {
	doubt := v.instance.doubt && !v.instance.health.hasBeenReady()
	switch {
	case v.serves():
	case doubt && exited:
		return steadyRun
	case (doubt || exited) && v.slot.spec.ReadinessProbe == nil:
		return sidecarTrial
	}
	return 0
}

func (v *supervisor) serves() bool {
	return v.slot.spec.Name == v.instance.launcher.revision.Spec.ServingContainer().Name
}

// runOnce returns when the program has ended and its output is stored.
func (v *supervisor) runOnce(c Program, trial time.Duration) (o outcome, err error) {
	if err := c.Release(); err != nil {
		return o, err
	}
	defer context.AfterFunc(v.killing, c.Kill)() // whatever a probe is doing by then
	began := time.Now()
	v.record.Running(v.slot.index)
	v.set(backend.State{Phase: backend.Waiting})

	var tasks sync.WaitGroup
	var output tail
	stdout, stderr := c.Output()
	for stream, pipe := range map[string]io.Reader{"stdout": stdout, "stderr": stderr} {
		tasks.Go(func() {
			v.instance.launcher.fleet.options.Logs.Copy(v.logSource(), stream, io.TeeReader(pipe, &output))
		})
	}
	probing, stopProbing := context.WithCancel(v.stopping)
	exited := make(chan struct{})
	tasks.Go(func() {
		o.Exit = c.Wait()
		close(exited)
		stopProbing()
	})
	if !v.slot.spec.Resources.Limits.Cpu().IsZero() {
		tasks.Go(func() { v.watchThrottling(probing, c) })
	}
	if v.slot.init {
		<-probing.Done()
	} else {
		v.instance.running[v.index].Store(&c)
		o.wasReady, o.unhealthy = v.watch(probing, c, began, trial)
		v.instance.running[v.index].Store(nil)
	}
	stopProbing()
	v.set(backend.State{Phase: backend.Waiting})
	v.record.Ready(v.slot.index, false)
	v.instance.thaw()
	v.end(c, exited, o.wasReady && o.unhealthy == nil)
	tasks.Wait()
	o.lasted, o.message, o.output = time.Since(began), readable(c.TerminationMessage()), readable(output.text)
	if v.stopping.Err() == nil {
		v.warnOfEnd(o)
	}
	v.record.Ended(v.slot.index, o.Code, o.OutOfMemory, v.endMessage(o))
	return o, nil
}

// watch keeps the container's state in step with its probes.
func (v *supervisor) watch(ctx context.Context, c Program, began time.Time, trial time.Duration) (wasReady bool, unhealthy error) {
	target := probe.Target{Probes: workload.Probes(v.slot.spec), Dial: v.sandbox.Dial, Exec: c.Exec, IfAwake: v.instance.ifAwake}
	explainAt := began.Add(min(explainAfter, v.instance.launcher.deadline()/2))
	if v.serves() {
		target.Port = v.instance.port
		if watcher, ok := v.sandbox.(PortWatcher); ok {
			target.AwaitPort = func(ctx context.Context) bool {
				ctx, cancel := context.WithDeadline(ctx, explainAt)
				defer cancel()
				return watcher.AwaitPort(ctx, target.Port)
			}
		}
	} else if trial > 0 {
		select {
		case <-time.After(trial):
		case <-ctx.Done():
			return false, nil
		}
	}
	unhealthy = target.Watch(ctx, func(cause error) {
		v.record.Ready(v.slot.index, cause == nil)
		switch {
		case cause == nil:
			wasReady, explainAt = true, time.Time{}
			v.set(backend.State{Phase: backend.Ready})
		case time.Now().After(explainAt):
			explainAt = time.Now().Add(explainAfter)
			v.set(backend.State{Phase: backend.Waiting, Message: v.explain(c, cause)})
		}
	})
	return wasReady, unhealthy
}

// end asks a program that still runs to end, and kills it when its time is up.
func (v *supervisor) end(c Program, exited <-chan struct{}, fullGrace bool) {
	var timeUp <-chan time.Time
	if !fullGrace {
		timeUp = time.After(shortGrace)
	}
	c.Terminate()
	select {
	case <-exited:
		return
	case <-timeUp:
	case <-v.killing.Done():
	}
	c.Kill()
}

func (v *supervisor) logSource() logs.Source { return v.record.LogSource(v.slot.index) }
