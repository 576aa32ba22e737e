package cli_test

import (
	"errors"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/testenv"
)

// restartAsked returns the stamp of a revision's restart, once that is another than old.
func (u user) restartAsked(revision, old string) (stamp string) {
	u.Helper()
	testenv.Eventually(u, func() error {
		var r servingv1.Revision
		u.must(u.get(revision, &r))
		if stamp = r.Annotations[servingv1.RestartedAtAnnotation]; stamp == old {
			return errors.New("no new restart of " + revision)
		}
		return nil
	})
	return stamp
}

// reportsRestart plays the controller. A failure of "" is a success.
func (u user) reportsRestart(revision, stamp, failure string) {
	u.Helper()
	var r servingv1.Revision
	u.must(u.get(revision, &r))
	before := client.MergeFrom(r.DeepCopy())
	r.Status.Annotations = map[string]string{servingv1.RestartedAtAnnotation: stamp}
	if failure != "" {
		r.Status.Annotations = map[string]string{servingv1.RestartFailedAtAnnotation: stamp, servingv1.RestartErrorAnnotation: failure}
	}
	u.must(api.Status().Patch(u.Context(), &r, before))
}

func TestRestartCoversTheRevisionsInTheTraffic(t *testing.T) {
	u := newUser(t)
	u.deploys("one", "two", "three")
	u.runs("traffic shop shop-00001=100 --tag shop-00001=a --tag shop-00001=b --tag shop-00002=next")
	out, wait := u.start(t.Context(), "restart shop")
	for _, revision := range []string{"shop-00002", "shop-00001"} {
		u.reportsRestart(revision, u.restartAsked(revision, ""), "")
	}
	if code := wait(); code != 0 {
		t.Errorf("status %d\n%s", code, &out.stderr)
	}
	out.prints(`^shop-00001 restarted\nshop-00002 restarted\n$`)
	var idle servingv1.Revision
	if u.must(u.get("shop-00003", &idle)); idle.Annotations[servingv1.RestartedAtAnnotation] != "" {
		t.Error("a revision without traffic was restarted")
	}
}

func TestRestartReportsItsOwnOutcome(t *testing.T) {
	u := newUser(t)
	u.fails("deploy broken")
	u.fails("restart broken").says(`nothing to restart`)
	u.fails("restart absent").says(`no service "absent"`)
	u.runs("deploy shop")

	out, wait := u.start(t.Context(), "restart shop")
	stamp := u.restartAsked("shop-00001", "")
	u.reportsRestart("shop-00001", stamp, "the program exited")
	if code := wait(); code != 1 {
		t.Errorf("status %d after a failure", code)
	}
	out.says(`shop-00001 did not restart: the program exited`)

	// The earlier failure is still in the status, and a later restart overtakes this one.
	out, wait = u.start(t.Context(), "restart shop")
	stamp = u.restartAsked("shop-00001", stamp)
	u.runs("restart shop --wait=false")
	u.reportsRestart("shop-00001", u.restartAsked("shop-00001", stamp), "")
	if code := wait(); code != 0 {
		t.Errorf("status %d\n%s", code, &out.stderr)
	}
	u.fails("restart shop --timeout 100ms").says(`has not restarted after 100ms`)
}
