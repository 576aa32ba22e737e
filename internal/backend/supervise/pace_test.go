package supervise

import (
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backend"
)

// A starter is a program that uses a core until a time.
type starter struct {
	Program
	began time.Time
	busy  time.Duration
}

func (s starter) Usage() (backend.Usage, error) {
	return backend.Usage{CPU: min(time.Since(s.began), s.busy)}, nil
}

func TestAColdStartKeepsItsTurnWhileItNeedsTheProcessor(t *testing.T) {
	const never, ms = time.Hour, time.Millisecond
	for name, c := range map[string]struct {
		warm, pulls       bool
		busy, ready, want time.Duration
	}{
		"until it is ready":         {busy: never, ready: 720 * ms, want: 720 * ms},
		"until it only waits":       {busy: 300 * ms, ready: never, want: 300*ms + paceStep},
		"not for ever":              {busy: never, ready: never, want: longestTurn},
		"not through a pull":        {pulls: true, ready: never, want: blindTurn + paceStep},
		"a prepared one takes none": {warm: true, busy: never, ready: never},
	} {
		synctest.Test(t, func(t *testing.T) {
			revision := &servingv1.Revision{}
			revision.Spec.Containers = []corev1.Container{{}}
			launcher := (&Fleet{turns: make(chan struct{}, 1)}).Launcher(revision, nil, func() time.Duration { return time.Minute })
			start := func(cold bool) *instance {
				i, begin := newInstance(launcher, false, func(backend.State) {}), make(chan struct{})
				go i.watchStart(cold, begin)
				<-begin
				t.Cleanup(i.stop)
				return i
			}
			began, first := time.Now(), start(!c.warm)
			if !c.pulls {
				first.running[0].Store(new(Program(starter{began: began, busy: c.busy})))
			}
			defer time.AfterFunc(c.ready, func() { first.health.set(0, backend.State{Phase: backend.Ready}) }).Stop()
			if start(true); time.Since(began) != c.want {
				t.Errorf("%s: the next began after %v of fake time, want %v", name, time.Since(began), c.want)
			}
		})
	}
}
