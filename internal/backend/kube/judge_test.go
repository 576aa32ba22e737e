package kube

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/sidecar"
)

func podWith(t *testing.T, status string) *corev1.Pod {
	t.Helper()
	pod := new(corev1.Pod)
	if err := yaml.UnmarshalStrict([]byte(status), &pod.Status); err != nil {
		t.Fatal(err)
	}
	return pod
}

// pair returns a revision whose container app serves, beside one named side.
func pair() *servingv1.Revision {
	revision := new(servingv1.Revision)
	revision.Spec.Containers = []corev1.Container{{Name: "app", Ports: []corev1.ContainerPort{{ContainerPort: 80}}}, {Name: "side"}}
	return revision
}

// The cluster's tests cover what a real kubelet says. These are the orders of events, and the faults, that they cannot bring about.
func TestWhatKubeletAndSidecarSayTogether(t *testing.T) {
	const (
		starting = `{podIP: 10.0.0.1, conditions: [{type: Ready, status: "False"}]}`
		ready    = `{podIP: 10.0.0.1, conditions: [{type: Ready, status: "True"}, {type: ContainersReady, status: "True"}]}`
		crashed  = `{podIP: 10.0.0.1, containerStatuses: [{name: app, restartCount: %d, state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 3}}}]}`
	)
	listens, deaf := sidecar.Notice{Address: "10.0.0.1", Ready: true}, sidecar.Notice{Address: "10.0.0.1"}
	elsewhere := sidecar.Notice{Address: "10.9.9.9", Ready: true}
	phases := map[backend.Phase]string{backend.Creating: "creating", backend.Waiting: "waiting", backend.Ready: "ready", backend.Failed: "failed"}
	for name, c := range map[string]struct {
		kubeletDecides bool
		events         []any
		want           string
	}{
		"a notice comes first":                   {false, []any{listens}, "ready 10.0.0.1:8012 "},
		"a late status takes nothing back":       {false, []any{listens, starting}, "ready 10.0.0.1:8012 "},
		"no notice comes":                        {false, []any{starting, ready}, "ready 10.0.0.1:8012 "},
		"a status repeats itself":                {false, []any{listens, ready, deaf, ready}, "waiting 10.0.0.1:8012 "},
		"an exec probe has yet to pass":          {true, []any{listens, starting}, "waiting 10.0.0.1:8012 "},
		"a notice cannot move a Pod":             {false, []any{starting, elsewhere}, "creating 10.0.0.1:8012 "},
		"the kubelet corrects a claimed address": {false, []any{elsewhere, ready}, "ready 10.0.0.1:8012 "},
		"a Pod gets a new address":               {true, []any{sidecar.Notice{Address: "10.9.9.9"}, listens, ready}, "ready 10.0.0.1:8012 "},
		"a second start fails":                   {false, []any{fmt.Sprintf(crashed, 1)}, "failed 10.0.0.1:8012 ExitCode3"},
		"a crash is waited out":                  {false, []any{ready, fmt.Sprintf(crashed, 1)}, "waiting 10.0.0.1:8012 "},
		"a crash loop is not":                    {false, []any{ready, fmt.Sprintf(crashed, 4)}, "failed 10.0.0.1:8012 ExitCode3"},
		"the node is lost":                       {false, []any{ready, `{conditions: [{type: Ready, status: "False"}, {type: ContainersReady, status: "True"}]}`}, "creating  , over"},
		"the kubelet evicts":                     {false, []any{ready, `{phase: Failed, reason: Evicted}`}, "creating  , over"},
		"the kubelet turns the Pod down":         {false, []any{`{phase: Failed, reason: OutOfcpu}`}, "failed  OutOfcpu, over"},
	} {
		l, revision := &life{kubeletDecides: c.kubeletDecides}, &servingv1.Revision{}
		revision.Spec.Containers = []corev1.Container{{Name: "app"}}
		for _, event := range c.events {
			if notice, ok := event.(sidecar.Notice); ok {
				l.hear(notice)
				continue
			}
			l.see(podWith(t, event.(string)))
		}
		state, over := new(Backend).judge(l, revision)
		got := phases[state.Phase] + " " + state.Endpoint.Address + " " + state.Reason
		if over {
			got += ", over"
		}
		if got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}

func TestOnlyAFirstFailedStartIsWaitedOut(t *testing.T) {
	const (
		ended    = "state: {terminated: {exitCode: 3}}"
		hasEnded = ", lastState: {terminated: {exitCode: 3}}"
	)
	for _, c := range []struct {
		list, status string
		failed       bool
	}{
		{"containerStatuses", "name: app, " + ended, false},
		{"containerStatuses", "name: app, restartCount: 1, state: {waiting: {}}" + hasEnded, false},
		{"containerStatuses", "name: app, restartCount: 1, state: {running: {}}" + hasEnded, false},
		{"containerStatuses", "name: app, restartCount: 1, " + ended + hasEnded, true},
		{"containerStatuses", "name: app, restartCount: 1, state: {waiting: {reason: CrashLoopBackOff}}" + hasEnded, true},
		{"containerStatuses", "name: app, restartCount: 2, state: {running: {}}" + hasEnded, true},
		{"containerStatuses", "name: side, " + ended, false},
		{"containerStatuses", "name: side, restartCount: 1, " + ended + hasEnded, true},
		{"initContainerStatuses", "name: first, " + ended, true},
	} {
		state, _ := new(Backend).judge(&life{pod: podWith(t, c.list+": [{"+c.status+"}]")}, pair())
		// The exit is also the cause to give if the second start outlasts the deadline.
		if (state.Phase == backend.Failed) != c.failed || !strings.Contains(state.Message, "exited with code 3") {
			t.Errorf("%+v: got %+v", c, state)
		}
	}
}

func TestTheSchedulersOwnErrorIsNoLackOfRoom(t *testing.T) {
	for reason, noRoom := range map[string]bool{"Unschedulable": true, "SchedulingGated": true, "SchedulerError": false} {
		pod := podWith(t, `{conditions: [{type: PodScheduled, status: "False", message: its words, reason: `+reason+`}]}`)
		if state, _ := new(Backend).judge(&life{pod: pod}, pair()); state.NoRoom != noRoom || !strings.Contains(state.Message, "its words") {
			t.Errorf("%s: got %+v", reason, state)
		}
	}
}
