package serving

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/pool"
)

func TestAStoredFailureStandsUntilItsCauseIsKnownToHaveGone(t *testing.T) {
	starting, supplied := pool.Status{Desired: 1, Started: 1}, pool.Status{Desired: 1, Started: 1, Supplied: true}
	for _, c := range []struct {
		reason string
		state  pool.Status
		stands bool
	}{
		{backend.ReasonConfig, starting, true}, // as after a start of the server
		{backend.ReasonConfig, supplied, false},
		{"ExitCode1", supplied, true},
		{corev1.PodReasonUnschedulable, pool.Status{}, true},
		{corev1.PodReasonUnschedulable, starting, false},
		{corev1.PodReasonSchedulingGated, starting, false},
	} {
		revision := new(servingv1.Revision)
		revision.Labels = map[string]string{servingv1.RoutingStateLabel: servingv1.RoutingStateActive}
		judge(revision, failed(c.reason, "it failed"), unknown("Deploying", ""))
		if reportPool(revision, c.state, pool.Room{}); revision.IsFailed() != c.stands {
			t.Errorf("%+v: got %+v", c, revision.Status.Conditions)
		}
	}
}

func TestASlowWakeSaysWhatItWaitsFor(t *testing.T) {
	const waiting = "The Pod has no node yet: 100% of binds fail"
	revision := new(servingv1.Revision)
	reportPool(revision, pool.Status{Desired: 1, Started: 1, Proven: true, Waiting: waiting}, pool.Room{})
	if active := revision.Status.Condition(servingv1.ConditionActive); !revision.IsReady() || !strings.HasSuffix(active.Message, waiting) {
		t.Errorf("got %+v", revision.Status.Conditions)
	}
}
