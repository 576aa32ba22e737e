package kube

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/settings"
	"rouse.dev/rouse/internal/sidecar"
	"rouse.dev/rouse/internal/upstream"
)

func TestANewLeaderReachesAPodAsItsSidecarAndTheSettingsAllow(t *testing.T) {
	current := settings.ForCluster("cluster.local")
	b := &Backend{Options: Options{Secret: []byte("secret"), Settings: func() *settings.Settings { return current }}}
	for _, c := range []struct {
		made            hop
		whenOff, whenOn string
	}{{plainOnly, "a:8012", "a:8012"}, {plainOrTLS, "a:8012", "a:8013"}, {tlsOnly, "a:8013", "a:8013"}} {
		pod, spec := &corev1.Pod{}, &servingv1.RevisionSpec{}
		pod.Name, spec.Containers = "$one", []corev1.Container{{}}
		pod.Spec.Containers = []corev1.Container{b.sidecar(nameOf(pod), spec, sidecar.Spec{OnlyTLS: c.made == tlsOnly})}
		text := &pod.Spec.Containers[0].Env[0].Value
		if strings.Contains(*text, b.derive("tls", nameOf(pod))) {
			t.Error("the Pod shows the gateways' secret")
		}
		if c.made == plainOnly {
			*text = strings.Replace(*text, `"TLS"`, `"Other"`, 1)
		}
		found, ours := b.hopOf(pod)
		if _, theirs := new(Backend).hopOf(pod); found != c.made || !ours || theirs {
			t.Errorf("made as %d: found as %d, ours is %v and another key's is %v", c.made, found, ours, theirs)
		}
		for on, want := range map[bool]string{false: c.whenOff, true: c.whenOn} {
			current.Cluster.InternalTLS = on
			if got := b.endpoint(&life{hop: found}, "a"); got.Address != want || strings.HasPrefix(got.Key, upstream.TLSKey("")) != (want == "a:8013") {
				t.Errorf("made as %d, with TLS %v: got %+v, want %s", c.made, on, got, want)
			}
		}
	}
}
