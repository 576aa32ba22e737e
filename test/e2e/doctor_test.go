//go:build linux

package e2e

import (
	"strings"
	"testing"
)

func TestTheDoctorPassesWhatRunsAndNamesARemedy(t *testing.T) {
	u := newUser(t)
	if onCluster {
		contains(t, u.run("rouse", "doctor", "--cluster"), "2 of 2 take Pods", "the API server reaches the controller", "hosts end in localhost")
		contains(t, u.teammate("ann").fails("", "rouse", "doctor", "--cluster"), "use a kubeconfig that has it")
		return
	}
	t.Parallel()
	flags := append([]string{"doctor", "--isolation", "container"}, u.args[1:]...)
	if report := u.run("rouse", flags...); strings.Count(report, "ok ") < 9 || !strings.Contains(report, "in use by a running server") {
		t.Errorf("beside a running server:\n%s", report)
	}
	contains(t, u.fails("", "rouse", append(flags, "--data", t.TempDir(), "--subnet", "10.0.0.0/8")...), "give --http another address", "give an IPv4 range from /16 to /24")
	contains(t, u.fails("", "rouse", "doctor", "--cluster"), "is the server of `rouse up`")
}
