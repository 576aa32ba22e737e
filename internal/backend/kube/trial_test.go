package kube

import (
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backend"
)

func TestANewRevisionsPodMustStayReady(t *testing.T) {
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
		proven, probed bool
		events         []any
		want           backend.Phase
		says           string
	}{
		"not yet":                  {false, false, []any{runs(0), firstTrial - moment}, backend.Waiting, "side has no readiness probe"},
		"it stays up":              {false, false, []any{runs(0), firstTrial - moment, runs(0), moment}, backend.Ready, ""},
		"it exits":                 {false, false, []any{runs(0), time.Second, ended(0), retrial}, backend.Creating, "exited with code 3"},
		"a restart takes longer":   {false, false, []any{ended(0), runs(1), retrial - moment}, backend.Waiting, "stay up for 10s"},
		"its end was left out":     {false, false, []any{runs(0), firstTrial - moment, runs(1), retrial - moment}, backend.Waiting, "stay up for 10s"},
		"a second start will do":   {false, false, []any{ended(0), runs(1), retrial}, backend.Ready, ""},
		"failed as it runs again":  {false, false, []any{ended(1), runs(2), retrial - moment}, backend.Failed, "exited with code 3"},
		"it heals":                 {false, false, []any{ended(1), runs(2), retrial}, backend.Ready, ""},
		"there is only one trial":  {false, false, []any{runs(0), firstTrial, ended(0), runs(1)}, backend.Ready, ""},
		"a wake has none":          {true, false, []any{runs(0)}, backend.Ready, ""},
		"a probe stands in for it": {false, true, []any{runs(0)}, backend.Ready, ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			launcher := &Launcher{backend: &Backend{lives: map[types.NamespacedName]*life{}}, revision: &servingv1.Revision{}}
			launcher.revision.Spec.Containers = []corev1.Container{{Name: "app", Ports: []corev1.ContainerPort{{ContainerPort: 80}}}, {Name: "side"}}
			if c.probed {
				launcher.revision.Spec.Containers[1].ReadinessProbe = &corev1.Probe{}
			}
			launcher.proven.Store(c.proven)
			l := launcher.beginLocked(types.NamespacedName{Name: "pod"}, plainOnly)
			for _, event := range c.events {
				if pause, ok := event.(time.Duration); ok {
					time.Sleep(pause)
					synctest.Wait()
					continue
				}
				var pod corev1.Pod
				if err := yaml.UnmarshalStrict([]byte(event.(string)), &pod.Status); err != nil {
					t.Fatal(err)
				}
				l.see(&pod)
			}
			if state, _ := launcher.backend.judge(l, launcher.revision); state.Phase != c.want || !strings.Contains(state.Message, c.says) {
				t.Errorf("%s: got %+v, want phase %d and %q", name, state, c.want, c.says)
			}
		})
	}
}
