package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	// A starting program is asked at a sixteenth of the time it has taken so far, within these bounds.
	// So probing adds about 6% to a start, be that of milliseconds or of minutes.
	minPause, maxPause = 200 * time.Microsecond, 50 * time.Millisecond
	pauseShare         = 16

	// readyPeriod is between the readiness checks of a ready program, where the probe sets none.
	readyPeriod = 2 * time.Second
	// defaultPeriod and defaultFailures are Kubernetes's.
	defaultPeriod   = 10 * time.Second
	defaultFailures = 3
)

// ErrNotListening says that nothing takes connections on the target's port.
var ErrNotListening = errors.New("nothing listens on the port")

// Watch probes a program that has just started. It calls report after each round of the readiness
// probe that leaves the program unready, with the cause, and with nil when it becomes ready. It
// returns nil when ctx ends, or the cause when the program must be restarted.
func (t *Target) Watch(ctx context.Context, report func(error)) error {
	began := time.Now()
	open := t.AwaitPort != nil && t.AwaitPort(ctx)
	if err := t.awaitStartup(ctx, began, report); err != nil || ctx.Err() != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	var liveness sync.WaitGroup
	var verdict error
	if t.Liveness != nil {
		liveness.Go(func() {
			defer cancel()
			verdict = t.watchLiveness(ctx, began)
		})
	}
	t.watchReadiness(ctx, began, open && t.Startup == nil, report)
	cancel()
	liveness.Wait()
	return verdict
}

func (t *Target) awaitStartup(ctx context.Context, began time.Time, report func(error)) error {
	probe := t.Startup
	if probe == nil || !sleep(ctx, time.Until(began.Add(seconds(probe.InitialDelaySeconds, 0)))) {
		return nil
	}
	patience := seconds(probe.PeriodSeconds, defaultPeriod).Seconds() * float64(cmp.Or(probe.FailureThreshold, defaultFailures))
	for first := time.Now(); ; {
		err := t.Check(ctx, probe)
		if err == nil || ctx.Err() != nil {
			return nil
		}
		err = fmt.Errorf("its startup probe fails (%w)", err)
		if time.Since(first).Seconds() >= patience {
			return err
		}
		report(err)
		sleep(ctx, eagerPause(probe, began))
	}
}

func (t *Target) watchLiveness(ctx context.Context, began time.Time) error {
	probe := t.Liveness
	period := seconds(probe.PeriodSeconds, defaultPeriod)
	// The first check waits a period, as a program that has had no time to listen is not dead.
	if !sleep(ctx, max(time.Until(began.Add(seconds(probe.InitialDelaySeconds, 0))), period)) {
		return nil
	}
	if err := t.awaitFailure(ctx, probe, period); err != nil {
		return fmt.Errorf("its liveness probe fails (%w)", err)
	}
	return nil
}

// watchReadiness is told whether the port has just been seen open.
func (t *Target) watchReadiness(ctx context.Context, began time.Time, open bool, report func(error)) {
	probe := t.Readiness
	if probe == nil && t.Port == 0 {
		report(nil)
		<-ctx.Done()
		return
	}
	probe = cmp.Or(probe, &Probe{})
	period := seconds(probe.PeriodSeconds, readyPeriod)
	sleep(ctx, time.Until(began.Add(seconds(probe.InitialDelaySeconds, 0))))
	for open = open && probe.InitialDelaySeconds == 0; t.awaitReady(ctx, probe, began, open, report); open = false {
		report(nil)
		if !sleep(ctx, period) {
			return
		}
		if err := t.awaitFailure(ctx, probe, period); err != nil {
			report(fmt.Errorf("its readiness probe fails (%w)", err))
		}
	}
}

func (t *Target) awaitReady(ctx context.Context, probe *Probe, began time.Time, open bool, report func(error)) bool {
	for passes := int32(0); ; open = false {
		err := t.checkReady(ctx, probe, open)
		if ctx.Err() != nil {
			return false
		}
		if err != nil {
			passes = 0
			report(err)
			sleep(ctx, eagerPause(probe, began))
		} else if passes++; passes < probe.SuccessThreshold {
			sleep(ctx, seconds(probe.PeriodSeconds, readyPeriod))
		} else {
			return true
		}
	}
}

// checkReady also wants the port open, since a probe of something else may pass before it is.
func (t *Target) checkReady(ctx context.Context, probe *Probe, open bool) error {
	if t.Port != 0 {
		if !open && t.Check(ctx, &Probe{}) != nil {
			return ErrNotListening
		}
		if probe.Exec == nil && probe.HTTP == nil && probe.GRPC == nil && cmp.Or(probe.Port, t.Port) == t.Port {
			return nil
		}
	}
	if err := t.Check(ctx, probe); err != nil {
		return fmt.Errorf("its readiness probe fails (%w)", err)
	}
	return nil
}

// awaitFailure returns the last error once a probe has failed enough times in a row, or nil when ctx ends.
func (t *Target) awaitFailure(ctx context.Context, probe *Probe, period time.Duration) error {
	for failures := int32(0); ; sleep(ctx, period) {
		var err error // a program that has just been thawed starts afresh
		check := func() { err = t.Check(ctx, probe) }
		if t.IfAwake == nil {
			check()
		} else {
			t.IfAwake(ctx, check)
		}
		if ctx.Err() != nil {
			return nil
		}
		if err == nil {
			failures = 0
		} else if failures++; failures >= cmp.Or(probe.FailureThreshold, defaultFailures) {
			return err
		}
	}
}

func eagerPause(probe *Probe, began time.Time) time.Duration {
	longest := maxPause
	if probe.Exec != nil { // each try starts processes
		longest = time.Second
	}
	return min(max(time.Since(began)/pauseShare, minPause), seconds(probe.PeriodSeconds, longest))
}

// sleep reports whether ctx is still live.
func sleep(ctx context.Context, d time.Duration) bool {
	if d > 0 {
		select {
		case <-time.After(d):
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
