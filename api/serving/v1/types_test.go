package v1

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func TestSetMovesTheTimeOnlyOnAChange(t *testing.T) {
	then := metav1.NewTime(time.Unix(1000, 0))
	s := Status{Conditions: []Condition{{Type: ConditionReady, Status: "False", Reason: "A", LastTransitionTime: then}}}
	s.Set(Condition{Type: ConditionReady, Status: "False", Reason: "A"})
	if got := s.Condition(ConditionReady).LastTransitionTime; got != then {
		t.Errorf("an equal condition moved the time to %v", got)
	}
	s.Set(Condition{Type: ConditionReady, Status: "False", Reason: "B"})
	if got := s.Condition(ConditionReady); got.Reason != "B" || !got.LastTransitionTime.After(then.Time) {
		t.Errorf("after a change: %+v", got)
	}
	s.Set(Condition{Type: ConditionActive, Status: "True"})
	if len(s.Conditions) != 2 || s.Conditions[0].Type != ConditionActive {
		t.Errorf("not sorted by type: %+v", s.Conditions)
	}
}

func TestReadyTakesAfterItsWorstDependent(t *testing.T) {
	type state struct {
		status corev1.ConditionStatus
		reason string
	}
	for _, tt := range []struct{ a, b, want state }{
		{state{"True", "X"}, state{"True", ""}, state{"True", ""}},
		{state{"True", ""}, state{}, state{"Unknown", ""}},
		{state{}, state{"Unknown", "B"}, state{"Unknown", "B"}},
		{state{"Unknown", "A"}, state{"Unknown", "B"}, state{"Unknown", "A"}},
		{state{"Unknown", "A"}, state{"False", "B"}, state{"False", "B"}},
		{state{"False", "A"}, state{"False", "B"}, state{"False", "A"}},
	} {
		var s Status
		for name, c := range map[ConditionType]state{"A": tt.a, "B": tt.b} {
			if c.status != "" {
				s.Set(Condition{Type: name, Status: c.status, Reason: c.reason})
			}
		}
		s.Summarize("A", "B")
		if got := s.Condition(ConditionReady); (state{got.Status, got.Reason}) != tt.want {
			t.Errorf("%v and %v gave %+v, want %v", tt.a, tt.b, got, tt.want)
		}
	}
}

func TestAStatusOfAnOlderSpecIsNeitherReadyNorFailed(t *testing.T) {
	for _, status := range []corev1.ConditionStatus{"True", "False"} {
		s := Service{ObjectMeta: metav1.ObjectMeta{Generation: 2}}
		s.Status.Set(Condition{Type: ConditionReady, Status: status})
		if s.IsReady() || s.IsFailed() {
			t.Errorf("a stale %s counts", status)
		}
		s.Status.ObservedGeneration = 2
		if s.IsReady() != (status == "True") || s.IsFailed() != (status == "False") {
			t.Errorf("a current %s gives ready %v, failed %v", status, s.IsReady(), s.IsFailed())
		}
	}
}

func TestPortComesFromTheServingContainer(t *testing.T) {
	port := func(name string, n int32) corev1.Container {
		return corev1.Container{Ports: []corev1.ContainerPort{{Name: name, ContainerPort: n}}}
	}
	for _, tt := range []struct {
		containers []corev1.Container
		port       int32
		h2c        bool
	}{
		{[]corev1.Container{{}}, 8080, false},
		{[]corev1.Container{port("h2c", 0)}, 8080, true},
		{[]corev1.Container{{}, port("http1", 3000)}, 3000, false},
	} {
		spec := RevisionSpec{PodSpec: corev1.PodSpec{Containers: tt.containers}}
		if port, h2c := spec.Port(); port != tt.port || h2c != tt.h2c {
			t.Errorf("got %d, %v, want %d, %v", port, h2c, tt.port, tt.h2c)
		}
	}
}
