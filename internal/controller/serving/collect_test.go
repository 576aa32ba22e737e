package serving

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/settings"
)

func TestWhichRevisionsExpire(t *testing.T) {
	const h, off = time.Hour, settings.Disabled
	now := time.Unix(1e9, 0)
	aged := func(name string, created, active time.Duration) *servingv1.Revision {
		return &servingv1.Revision{ObjectMeta: metav1.ObjectMeta{
			Name: name, CreationTimestamp: metav1.NewTime(now.Add(-created)),
			Annotations: map[string]string{servingv1.RoutingStateModifiedAnnotation: now.Add(-active).Format(time.RFC3339)},
		}}
	}
	for _, c := range []struct {
		create, active time.Duration
		least, most    int
		want           string
		next           time.Duration
	}{
		{48 * h, 15 * h, 0, off, "ac", 14 * h},
		{48 * h, 15 * h, 3, off, "a", 0},
		{48 * h, 15 * h, 4, off, "", 0},
		{48 * h, 15 * h, 0, 1, "acb", 14 * h},
		{off, 15 * h, 0, off, "abc", 14 * h},
		{48 * h, off, 0, off, "acd", 18 * h},
		{off, off, 0, 3, "a", 0},
		{off, off, 0, off, "", 0},
	} {
		rules := settings.GC{RetainSinceCreate: c.create, RetainSinceLastActive: c.active, MinNonActive: c.least, MaxNonActive: c.most}
		doomed, next := expired([]*servingv1.Revision{aged("d", 90*h, h), aged("c", 50*h, 20*h), aged("b", 30*h, 25*h), aged("a", 60*h, 40*h)}, rules, now)
		got := ""
		for _, revision := range doomed {
			got += revision.Name
		}
		if got != c.want || next != c.next {
			t.Errorf("%+v: got %q and %v", c, got, next)
		}
	}
}
