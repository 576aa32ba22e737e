package admission

import (
	"flag"
	"os"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	// A seed on the command line is parsed later, and wins.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

// holds reports whether got has everything in want. A null in want stands for an absent field.
func holds(got, want any) bool {
	switch want := want.(type) {
	case map[string]any:
		got, ok := got.(map[string]any)
		for key := range want {
			ok = ok && holds(got[key], want[key])
		}
		return ok
	case []any:
		got, ok := got.([]any)
		for i := range want {
			ok = ok && len(got) == len(want) && holds(got[i], want[i])
		}
		return ok
	}
	return got == want
}

func TestTheSmallestServiceGetsExactlyKnativesDefaults(t *testing.T) {
	w := newWriter(t)
	got := w.create(service(plainTemplate)).Object["spec"]
	want := parse(t, service(`traffic: [{latestRevision: true, percent: 100}], template: {spec: {
		timeoutSeconds: 300, containerConcurrency: 0, enableServiceLinks: false, containers: [
		{name: user-container, image: shop, resources: {}, readinessProbe: {successThreshold: 1, tcpSocket: {port: 0}}}]}}`)).Object["spec"]
	if !same(got, want) || len(w.warnings) > 0 {
		t.Errorf(" got %v, %q\nwant %v", got, w.warnings, want)
	}
}

func TestDefaults(t *testing.T) {
	for name, tt := range map[string]struct{ config, in, want string }{
		"zero timeout": {"", withPod("timeoutSeconds: 0"), withSpec("timeoutSeconds: 300, responseStartTimeoutSeconds: null")},
		"long timeout": {"", withPod("timeoutSeconds: 600"), withSpec("responseStartTimeoutSeconds: 300, idleTimeoutSeconds: null")},
		"configured limits": {"defaults/revision-idle-timeout-seconds=20 defaults/container-concurrency=4 defaults/enable-service-links=default",
			withPod(""), withSpec("idleTimeoutSeconds: 20, containerConcurrency: 4, enableServiceLinks: null")},
		"several containers": {"",
			withSpec("initContainers: [{image: a}], containers: [{image: a}, {image: a, name: user-container-1}, {image: a, ports: [{containerPort: 80}]}]"),
			withSpec(`initContainers: [{name: init-container, readinessProbe: null}], containers: [
				{name: user-container-0, readinessProbe: null}, {name: user-container-1}, {name: user-container-2, readinessProbe: {tcpSocket: {}}}]`)},
		"name template": {"defaults/container-name-template={{.Name}}-app", withPod(""), withContainer("name: shop-app")},
		"periodic probe": {"", withContainer("readinessProbe: {periodSeconds: 2, httpGet: {path: /up}}"),
			withContainer("readinessProbe: {failureThreshold: 3, timeoutSeconds: 1, successThreshold: 1, tcpSocket: null}")},
		"secret mount":          {"", withSource("secret: {secretName: a}"), withContainer("volumeMounts: [{readOnly: true}]")},
		"emptyDir mount":        {"", withSource("emptyDir: {}"), withContainer("volumeMounts: [{readOnly: null}]")},
		"claim mount":           {"", withSource("persistentVolumeClaim: {claimName: a}"), withContainer("volumeMounts: [{readOnly: null}]")},
		"read-only claim mount": {"", withSource("persistentVolumeClaim: {claimName: a, readOnly: true}"), withContainer("volumeMounts: [{readOnly: true}]")},
		"resources fit the user's own": {"defaults/revision-cpu-request=1 defaults/revision-memory-limit=1Gi",
			withContainer("resources: {limits: {cpu: 0.5}, requests: {memory: 2Gi}}"),
			withContainer("resources: {limits: {cpu: 500m, memory: 2Gi}, requests: {cpu: 500m, memory: 2Gi}}")},
		"hardening": {"features/secure-pod-defaults=enabled", withContainer("ports: [{containerPort: 80}]"),
			withContainer(`securityContext: {allowPrivilegeEscalation: false, runAsNonRoot: true,
				seccompProfile: {type: RuntimeDefault}, capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}}`)},
		"hardening that allows root": {"features/secure-pod-defaults=AllowRootBounded", withPod(""),
			withContainer("securityContext: {runAsNonRoot: null, capabilities: {drop: [ALL], add: null}}")},
		"traffic": {"", withTraffic("{revisionName: a, percent: 100}, {tag: new}"),
			service("traffic: [{latestRevision: false}, {latestRevision: true, percent: 0}]")},
		"route": {"", route("{configurationName: a, percent: 100}"), route("{latestRevision: true}")},
	} {
		t.Run(name, func(t *testing.T) {
			got := newWriter(t, strings.Fields(tt.config)...).create(tt.in).Object["spec"]
			if want := parse(t, tt.want).Object["spec"]; !holds(got, want) {
				t.Errorf(" got %v\nwant %v", got, want)
			}
		})
	}
}

func TestAnObjectStoredWithoutServiceLinksNeverGainsTheField(t *testing.T) {
	stored := newWriter(t, "defaults/enable-service-links=default").create(withPod(""))
	got := newWriter(t).accept(parse(t, withContainer("args: [a]")), stored)
	if !holds(got.Object, parse(t, withSpec("enableServiceLinks: null")).Object) {
		t.Errorf("got %v", got.Object)
	}
}

// someOf draws at most one alternative from each group, and joins them.
func someOf(t *rapid.T, separator string, groups ...[]string) string {
	var parts []string
	for _, group := range groups {
		if i := rapid.IntRange(-1, len(group)-1).Draw(t, "choice"); i >= 0 {
			parts = append(parts, group[i])
		}
	}
	return strings.Join(parts, separator)
}

func TestDefaultingSettlesAtOnceAndAgreesAcrossKinds(t *testing.T) {
	type or = []string
	rapid.Check(t, func(r *rapid.T) {
		draw := func() *writer {
			return newWriter(t, strings.Fields(someOf(r, " ",
				or{"defaults/revision-timeout-seconds=30"}, or{"defaults/revision-idle-timeout-seconds=20"},
				or{"defaults/container-concurrency=3"}, or{"defaults/container-name-template={{.Name}}"},
				or{"defaults/revision-cpu-request=250m"}, or{"defaults/revision-memory-limit=1Gi"},
				or{"defaults/enable-service-links=default", "defaults/enable-service-links=true"},
				or{"features/secure-pod-defaults=enabled", "features/secure-pod-defaults=AllowRootBounded"},
			))...)
		}
		container := func() string {
			return "image: shop, " + someOf(r, ", ",
				or{"resources: {limits: {cpu: 0.1}}", "resources: {requests: {memory: 2048Mi}}", "resources: {limits: {}}"},
				or{"args: []", "env: [{name: A, value: ''}]"}, or{"securityContext: {}", "securityContext: {capabilities: {drop: [KILL]}}"})
		}
		probe := someOf(r, "", or{"periodSeconds: 5", "grpc: {}", "exec: {command: [a]}, periodSeconds: 1", "httpGet: {port: h2c}"})
		text := withSpec("containers: [{ports: [{name: h2c}], readinessProbe: {" + probe + "}, volumeMounts: [{name: v, mountPath: /v}], " + container() + "}, " +
			someOf(r, ", ", or{"{" + container() + "}"}, or{"{name: user-container-0, " + container() + "}"}) + "], " +
			"volumes: [{name: v, " + rapid.SampledFrom(or{"emptyDir: {sizeLimit: 1000M}", "configMap: {name: a}", "projected: {}"}).Draw(r, "source") + "}], " +
			someOf(r, ", ", or{"timeoutSeconds: 0", "timeoutSeconds: 10", "timeoutSeconds: 600"}, or{"idleTimeoutSeconds: 0"},
				or{"initContainers: [{" + container() + "}]"}, or{"securityContext: {runAsNonRoot: false}"}))

		w := draw()
		stored := w.create(text)
		specOf := func(u *unstructured.Unstructured, path ...string) any {
			value, _, _ := unstructured.NestedFieldNoCopy(u.Object, append([]string{"spec"}, path...)...)
			return value
		}
		for what, got := range map[string]*unstructured.Unstructured{
			"defaulting again":          w.accept(stored.DeepCopy(), nil),
			"sending the manifest anew": w.accept(parse(t, text), stored),
		} {
			if !same(got, stored) {
				r.Fatalf("%s changed\n%v to\n%v", what, stored.Object, got.Object)
			}
		}

		// The controllers may copy the template after the settings have changed.
		later, want := draw(), specOf(stored, "template", "spec")
		config := parse(t, manifest(kindConfiguration, "name: shop, "+ownedBy(kindService), ""))
		config.Object["spec"] = map[string]any{"template": specOf(stored.DeepCopy(), "template")}
		revision := parse(t, manifest(kindRevision, "name: shop-00001, "+ownedBy(kindConfiguration), ""))
		revision.Object["spec"] = specOf(stored.DeepCopy(), "template", "spec")
		for _, got := range []any{specOf(later.accept(config, nil), "template", "spec"), specOf(later.accept(revision, nil))} {
			if !same(got, want) {
				r.Fatalf("a copy of\n%v became\n%v", want, got)
			}
		}
	})
}
