package probe

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

const never = time.Hour

// A program listens from a time on. Its exec probes pass from healthy until sick, and then hang.
type program struct{ listens, healthy, sick time.Duration }

// watch follows p for a minute of a fake clock. It returns each change of what is reported, and the
// verdict if there is one, with the time in whole seconds.
func (p program) watch(t *testing.T, port uint16, container Probes) (changes []string) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		target := &Target{
			Probes: container, Port: port,
			Dial: func(context.Context, uint16) (net.Conn, error) {
				if time.Since(began) < p.listens {
					return nil, errors.New("refused")
				}
				conn, _ := net.Pipe()
				return conn, nil
			},
			Exec: func(ctx context.Context, _ []string) error {
				switch age := time.Since(began); {
				case age < p.healthy:
					return errors.New("early")
				case age >= p.sick:
					<-ctx.Done()
					return errors.New("hung")
				}
				return nil
			},
		}
		var last string
		note := func(text string) {
			if text != last {
				changes, last = append(changes, fmt.Sprintf("%v %s", time.Since(began).Truncate(time.Second), text)), text
			}
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		verdict := target.Watch(ctx, func(err error) {
			if err == nil {
				note("ready")
			} else {
				note(err.Error())
			}
		})
		if verdict != nil {
			note("restart: " + verdict.Error())
		}
	})
	return changes
}

func exec(probe Probe) *Probe {
	probe.Exec = []string{"check"}
	return &probe
}

func TestWatch(t *testing.T) {
	const s = time.Second
	for _, tt := range []struct {
		name      string
		program   program
		port      uint16
		container Probes
		want      []string
	}{
		{"a sidecar without probes is ready", program{listens: never}, 0, Probes{},
			[]string{"0s ready"}},
		{"an open port is noticed within 50 ms", program{listens: 20*s + 940*time.Millisecond}, 80, Probes{},
			[]string{"0s nothing listens on the port", "20s ready"}},
		{"a passing probe still waits for the port", program{listens: 2 * s, sick: never}, 80, Probes{Readiness: exec(Probe{})},
			[]string{"0s nothing listens on the port", "2s ready"}},
		{"delay and successThreshold", program{sick: never}, 80, Probes{Readiness: exec(Probe{InitialDelaySeconds: 3, PeriodSeconds: 5, SuccessThreshold: 2})},
			[]string{"8s ready"}},
		{"readiness is lost without a restart", program{sick: 7 * s}, 80, Probes{Readiness: exec(Probe{PeriodSeconds: 5, FailureThreshold: 2})},
			[]string{"0s ready", "17s its readiness probe fails (hung)"}},
		{"liveness restarts", program{sick: 15 * s}, 80, Probes{Liveness: exec(Probe{})},
			[]string{"0s ready", "43s restart: its liveness probe fails (hung)"}},
		{"startup holds off liveness", program{healthy: 9 * s, sick: never}, 80, Probes{
			Startup: exec(Probe{}), Liveness: exec(Probe{PeriodSeconds: 1, FailureThreshold: 1})},
			[]string{"0s its startup probe fails (early)", "9s ready"}},
		{"startup runs out", program{healthy: never}, 80, Probes{Startup: exec(Probe{PeriodSeconds: 2, FailureThreshold: 4})},
			[]string{"0s its startup probe fails (early)", "8s restart: its startup probe fails (early)"}},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := tt.program.watch(t, tt.port, tt.container); !slices.Equal(got, tt.want) {
				t.Errorf(" got %q\nwant %q", got, tt.want)
			}
		})
	}
}

func TestTheWaitForThePortCountsTowardsADelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		ctx, ready := context.WithCancel(t.Context())
		target := &Target{
			Probes:    Probes{Startup: exec(Probe{InitialDelaySeconds: 3})},
			Exec:      func(context.Context, []string) error { return nil },
			AwaitPort: func(ctx context.Context) bool { return sleep(ctx, 2*time.Second) },
		}
		if err := target.Watch(ctx, func(error) { ready() }); err != nil || time.Since(began) != 3*time.Second {
			t.Errorf("ready after %v of fake time, with error %v", time.Since(began), err)
		}
	})
}
