package supervise

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// The reasons that Options.Warn is given.
const (
	reasonOutOfMemory = "OOMKilled"
	reasonUnhealthy   = "Unhealthy"
	reasonExited      = "Exited"
	reasonThrottled   = "CPUThrottled"
	reasonTasks       = "TooManyProcesses"
	reasonEvicted     = "Evicted"
)

const (
	// Throttling is heavy if it strikes in heavyPercent of the periods of one throttleWindow. Idle
	// periods count too, so that a short burst is not heavy.
	throttleWindow = 5 * time.Second
	heavyPercent   = 50
	// warningQuiet is the least time between two warnings of a lasting state, for all instances of a revision.
	warningQuiet = 10 * time.Minute
)

// warn tells the user, in the container's log and through the platform. The text continues a
// sentence about the container.
func (v *supervisor) warn(reason, text string) {
	pod, options := v.sandbox.Pod(), &v.instance.launcher.fleet.options
	message := fmt.Sprintf("The container %s of %s %s.", v.slot.spec.Name, pod.Name, text)
	options.Logs.Copy(v.logSource(), "rouse", strings.NewReader("rouse: "+reason+": "+message))
	if options.Warn != nil {
		options.Warn(pod.Revision, reason, message)
	}
}

// warnOfEnd names the ends that a program cannot log for itself.
func (v *supervisor) warnOfEnd(o outcome) {
	if o.OutOfTasks {
		v.warnOfTasks()
	}
	switch limit := v.slot.spec.Resources.Limits.Memory(); {
	case o.unhealthy != nil:
		v.warn(reasonUnhealthy, fmt.Sprintf("is restarted because %v: check its logs, or give the probe a larger timeoutSeconds or failureThreshold", o.unhealthy))
	case o.AtMemoryLimit:
		v.warn(reasonOutOfMemory, fmt.Sprintf("ran out of memory at its limit of %s and is restarted: raise resources.limits.memory, or lower containerConcurrency", limit))
	case o.OutOfMemory:
		v.warn(reasonOutOfMemory, "is restarted because "+noMemoryLeft)
	case o.wasReady:
		v.warn(reasonExited, fmt.Sprintf("exited with code %d and is restarted: its log may say why", o.Code))
	}
}

func (v *supervisor) warnOfTasks() {
	if l := v.instance.launcher; l.mayWarn(&l.tasksWarned) {
		v.warn(reasonTasks, atTaskLimit+": start fewer, wait for those that have ended, or lower containerConcurrency")
	}
}

func (v *supervisor) watchThrottling(ctx context.Context, c Program) {
	var before time.Duration
	for since := time.Now(); ; since = time.Now() {
		select {
		case <-ctx.Done():
			return
		case <-time.After(throttleWindow):
		}
		v.instance.ifAwake(ctx, func() {})
		total, err := c.Throttled()
		if err != nil {
			return
		}
		percent := min(100, int64(100*(total-before)/max(time.Since(since), time.Millisecond)))
		before = total
		if l := v.instance.launcher; percent >= heavyPercent && l.mayWarn(&l.throttleWarned) {
			v.warn(reasonThrottled, fmt.Sprintf("was throttled at its CPU limit of %s during %d%% of the last %v, which slows its answers: raise or remove resources.limits.cpu",
				v.slot.spec.Resources.Limits.Cpu(), percent, throttleWindow))
		}
	}
}

func (l *Launcher) mayWarn(last *time.Time) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(*last) < warningQuiet {
		return false
	}
	*last = time.Now()
	return true
}
