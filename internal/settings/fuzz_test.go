package settings

import (
	"math"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

func pairsOf(prefix, text string) map[string]string {
	pairs := map[string]string{}
	for line := range strings.SplitSeq(text, "\n") {
		key, value, _ := strings.Cut(line, "=")
		pairs[prefix+key] = value
	}
	return pairs
}

// wantUsable holds rules to what the scaler divides by and counts on.
func wantUsable(t *testing.T, s *Settings, annotations map[string]string) {
	t.Helper()
	r, _ := s.Scaling(annotations, 10)
	if !(r.Target > 0) || math.IsInf(r.Target, 0) || !(r.UpRate > 1) || !(r.DownRate > 1) || !(r.PanicThreshold > 1) || r.Min < 0 || r.Initial < 0 || r.Max > 0 && r.Min > r.Max ||
		r.PanicWindow < time.Second || r.PanicWindow > r.StableWindow || r.StableWindow > time.Hour || r.DownDelay < 0 || r.Retention < 0 {
		t.Errorf("got %+v", r)
	}
}

// Annotations give usable rules, right or wrong.
func FuzzAnnotations(f *testing.F) {
	f.Add("target=0.5\nminScale=3\nmax-scale=2\nwindow=6s\npanic-window-percentage=1e2\nactivation-scale=2\nscale-down-delay=1h", "", "30s")
	f.Add("class=hpa.autoscaling.knative.dev\nmetric=memory\ntarget=NaN", "cpu=50, rps=1", "true")
	s := Default("localhost")
	f.Fuzz(func(t *testing.T, scaling, extra, route string) {
		annotations := pairsOf(ScalingPrefix, scaling)
		annotations[ExtraTargetsAnnotation] = extra
		for _, key := range RouteAnnotations {
			annotations[key] = route
		}
		wantUsable(t, s, annotations)
		if r, _ := s.Routing(annotations); r.Sticky < 0 || r.AsyncRetry < 0 || r.AsyncConcurrency < 1 {
			t.Errorf("got %+v", r)
		}
	})
}

// Settings that are taken give usable rules, and hosts that are names.
func FuzzConfigMaps(f *testing.F) {
	f.Add("stable-window=10s\nmax-scale-limit=5\nmax-scale-up-rate=1.5\nrevision-cpu-limit=1e3m\nrevision-timeout-seconds=9\nmulti-container=Enabled")
	f.Add("domain-template={{.Name}}-{{.Namespace}}.{{.Domain}}\nexample.com=selector: {a: b}\nrollout-duration=5\nmine=like: python")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "range") { // a template can loop for as long as its writer likes
			return
		}
		for _, name := range ConfigMaps {
			s, _, err := Default("localhost").Parse(map[string]map[string]string{name: pairsOf("", text)})
			if err != nil {
				continue
			}
			wantUsable(t, s, nil)
			if host, err := s.Host("a", "b", metav1.ObjectMeta{Namespace: "c"}); err == nil && CheckDomain(host) != nil {
				t.Errorf("got the host %q", host)
			}
		}
	})
}
