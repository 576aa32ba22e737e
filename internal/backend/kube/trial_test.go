package kube

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"

	"rouse.dev/rouse/internal/backend"
)

func TestADoubtedPodMustStayReady(t *testing.T) {
	status := func(ready string, restarts int, state string) string {
		if restarts > 0 {
			state += ", lastState: {terminated: {exitCode: 3}}"
		}
		return fmt.Sprintf(`{podIP: 10.0.0.1, conditions: [{type: Ready, status: %q}], containerStatuses: [{name: side, restartCount: %d, state: %s}]}`, ready, restarts, state)
	}
	runs := func(restarts int) string { return status("True", restarts, "{running: {}}") }
	ended := func(restarts int) string { return status("False", restarts, "{terminated: {exitCode: 3}}") }
	const moment = time.Millisecond
	for name, c := range map[string]struct {
		probed bool
		events []any
		want   backend.Phase
		says   string
	}{
		"not yet":                  {false, []any{runs(0), firstTrial - moment}, backend.Waiting, "side has no readiness probe"},
		"it stays up":              {false, []any{runs(0), firstTrial - moment, runs(0), moment}, backend.Ready, ""},
		"it exits":                 {false, []any{runs(0), time.Second, ended(0), retrial}, backend.Creating, "exited with code 3"},
		"a restart takes longer":   {false, []any{ended(0), runs(1), retrial - moment}, backend.Waiting, "stay ready for 10s"},
		"its end was left out":     {false, []any{runs(0), firstTrial - moment, runs(1), retrial - moment}, backend.Waiting, "stay ready for 10s"},
		"a second start will do":   {false, []any{ended(0), runs(1), retrial}, backend.Ready, ""},
		"failed as it runs again":  {false, []any{ended(1), runs(2), retrial - moment}, backend.Failed, "exited with code 3"},
		"it heals":                 {false, []any{ended(1), runs(2), retrial}, backend.Ready, ""},
		"there is only one trial":  {false, []any{runs(0), firstTrial, ended(0), runs(1)}, backend.Ready, ""},
		"a probe stands in for it": {true, []any{runs(0)}, backend.Ready, ""},
		"but not after an exit":    {true, []any{ended(1), runs(2), retrial - moment}, backend.Failed, "exited with code 3"},
	} {
		synctest.Test(t, func(t *testing.T) {
			l, revision := &life{kubeletDecides: true}, pair()
			if c.probed {
				revision.Spec.Containers[1].ReadinessProbe = &corev1.Probe{}
			}
			l.try(&revision.Spec)
			for _, event := range c.events {
				if pause, ok := event.(time.Duration); ok {
					time.Sleep(pause)
					synctest.Wait()
					continue
				}
				l.see(podWith(t, event.(string)))
			}
			if state, _ := new(Backend).judge(l, revision); state.Phase != c.want || !strings.Contains(state.Message, c.says) {
				t.Errorf("%s: got %+v, want phase %d and %q", name, state, c.want, c.says)
			}
		})
	}
}

func TestAnAdoptedPodIsTriedOnlyIfDoubted(t *testing.T) {
	const (
		ready   = `{podIP: 10.0.0.1, conditions: [{type: Ready, status: "True"}], containerStatuses: [{name: side, state: {running: {}}}]}`
		crashed = `{containerStatuses: [{name: side, restartCount: 1, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 3}}}]}`
	)
	for _, c := range []struct {
		status string
		doubt  bool
		want   backend.Phase
	}{
		{ready, false, backend.Ready}, {ready, true, backend.Waiting}, {crashed, false, backend.Waiting}, {crashed, true, backend.Failed},
	} {
		adopted := &life{kubeletDecides: true, mayServe: true}
		adopted.see(podWith(t, c.status))
		launcher := &Launcher{backend: new(Backend), revision: pair(), deadline: func() time.Duration { return time.Hour }}
		if got := newInstance(launcher, c.doubt, nil, adopted).Found(); got.Phase != c.want {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}
