package workload

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/yaml"

	servingv1 "rouse.dev/rouse/api/serving/v1"
)

// sources holds a few objects in the namespace "shop".
type sources struct{}

func (sources) Secret(namespace, name string) *corev1.Secret {
	return map[string]*corev1.Secret{
		"shop/db":   {Data: map[string][]byte{"user": []byte("ann"), "password": []byte("$(PORT)")}},
		"shop/pull": {Data: map[string][]byte{corev1.DockerConfigJsonKey: []byte("new")}},
		"shop/old":  {Data: map[string][]byte{corev1.DockerConfigKey: []byte("old")}},
	}[namespace+"/"+name]
}

func (sources) ConfigMap(namespace, name string) *corev1.ConfigMap {
	return map[string]*corev1.ConfigMap{
		"shop/app":    {Data: map[string]string{"mode": "fast", "PORT": "1"}},
		"shop/binary": {BinaryData: map[string][]byte{"blob": {0}}},
	}[namespace+"/"+name]
}

func podOf(t *testing.T, spec string) *Pod {
	t.Helper()
	revision := &servingv1.Revision{}
	if err := yaml.UnmarshalStrict([]byte("{"+strings.ReplaceAll(spec, "\t", " ")+"}"), &revision.Spec); err != nil {
		t.Fatal(err)
	}
	revision.Name, revision.Namespace, revision.UID = "cart-00001", "shop", "r1"
	revision.Labels = map[string]string{servingv1.ServiceLabel: "cart", servingv1.ConfigurationLabel: "cart", servingv1.RoutingStateLabel: "active"}
	revision.Annotations = map[string]string{"note": `a "b"`, "autoscaling.knative.dev/target": "1"}
	return &Pod{
		Revision: revision, Sources: sources{}, Name: "cart-00001-deployment-x", IP: "192.0.2.2",
		Capacity: corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("2Gi")},
	}
}

func envOf(t *testing.T, container string) (Env, error) {
	t.Helper()
	p := podOf(t, "containers: [{name: app, "+container+"}]")
	return p.Env(&p.Revision.Spec.Containers[0])
}

func filesOf(t *testing.T, volume string) (map[string]File, error) {
	t.Helper()
	p := podOf(t, "containers: [{name: app}], volumes: [{name: v, "+volume+"}]")
	return p.Files(&p.Revision.Spec.Volumes[0])
}

func TestEnv(t *testing.T) {
	got, err := envOf(t, `
		ports: [{containerPort: 9000}],
		resources: {limits: {cpu: 1500m}},
		envFrom: [{configMapRef: {name: app}}, {prefix: DB_, secretRef: {name: db}}, {secretRef: {name: absent, optional: true}}],
		env: [
			{name: mode, value: "very $(mode)"},
			{name: URL, value: "$(DB_user):$(PORT) $$(PORT) $(LATER) $("},
			{name: LATER, valueFrom: {secretKeyRef: {name: db, key: password}}},
			{name: UNSET, valueFrom: {configMapKeyRef: {name: app, key: absent, optional: true}}},
			{name: IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}},
			{name: APP, valueFrom: {fieldRef: {fieldPath: "metadata.labels['app']"}}},
			{name: CORES, valueFrom: {resourceFieldRef: {resource: limits.cpu}}},
			{name: MILLI, valueFrom: {resourceFieldRef: {resource: requests.cpu, divisor: 1m}}},
			{name: MIB, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}]`)
	want := Env{
		"K_SERVICE": "cart", "K_CONFIGURATION": "cart", "K_REVISION": "cart-00001", "PORT": "9000",
		"mode": "very fast", "DB_user": "ann", "DB_password": "$(PORT)", "URL": "ann:9000 $(PORT) $(LATER) $(", "LATER": "$(PORT)",
		"IP": "192.0.2.2", "APP": "cart-00001", "CORES": "2", "MILLI": "1500", "MIB": "2048",
	}
	if err != nil || !maps.Equal(got, want) {
		t.Errorf(" got %v, %v\nwant %v", got, err, want)
	}
}

func TestOnlyTheServingContainerGetsPORT(t *testing.T) {
	p := podOf(t, "containers: [{name: side}, {name: app, ports: [{containerPort: 81}]}]")
	for i, want := range []string{"", "81"} {
		if env, err := p.Env(&p.Revision.Spec.Containers[i]); err != nil || env["PORT"] != want {
			t.Errorf("container %d has %v, %v", i, env, err)
		}
	}
}

func TestEnvThatCannotBeGiven(t *testing.T) {
	doubling := "env: [{name: A, value: x}" + strings.Repeat(", {name: A, value: $(A)$(A)}", 64) + "]"
	for container, want := range map[string]string{
		"envFrom: [{secretRef: {name: absent}}]":                             `Secret "absent" does not exist`,
		"envFrom: [{configMapRef: {name: binary}}]":                          "zero byte",
		"env: [{name: A, valueFrom: {secretKeyRef: {name: db, key: k}}}]":    `has no key "k"`,
		"env: [{name: A, valueFrom: {fieldRef: {fieldPath: spec.unknown}}}]": "spec.unknown",
		doubling: "128 KiB",
	} {
		if _, err := envOf(t, container); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%.80s: got %v, want %q", container, err, want)
		}
	}
}

func TestEnvReplacesTheImages(t *testing.T) {
	base := []string{"A=image", "PATH=/bin"}
	if got := (Env{"B": "2", "A": ""}).Over(base); !slices.Equal(got, []string{"PATH=/bin", "A=", "B=2"}) || base[0] != "A=image" {
		t.Errorf("got %q, and the image has %q", got, base)
	}
}

func TestCommand(t *testing.T) {
	env := Env{"PORT": "80"}
	for want, container := range map[string]corev1.Container{
		"entry cmd": {},
		"entry 80":  {Args: []string{"$(PORT)"}},
		"own":       {Command: []string{"own"}},
		"own arg":   {Command: []string{"own"}, Args: []string{"arg"}},
	} {
		if got, err := env.Command(&container, []string{"entry"}, []string{"cmd"}); err != nil || strings.Join(got, " ") != want {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
	if _, err := env.Command(&corev1.Container{}, nil, nil); !strings.Contains(fmt.Sprint(err), "names no program") {
		t.Errorf("with nothing to run: %v", err)
	}
}

func TestFiles(t *testing.T) {
	for volume, want := range map[string]map[string]File{
		"emptyDir: {}":  nil,
		"projected: {}": {},
		"configMap: {name: absent, optional: true}": {},
		"configMap: {name: binary}":                 {"blob": {Content: "\x00", Mode: 0o644}},
		"secret: {secretName: db, defaultMode: 256, items: [{key: user, path: ./a/b}, {key: user, path: c, mode: 0}]}": {
			"a/b": {Content: "ann", Mode: 0o400}, "c": {Content: "ann", Mode: 0},
		},
		"projected: {sources: [{downwardAPI: {}}, {configMap: {name: app, items: [{key: mode, path: m}]}}]}": {
			"m": {Content: "fast", Mode: 0o644},
		},
		"downwardAPI: {items: [{path: a, fieldRef: {fieldPath: metadata.annotations}}]}": {
			"a": {Content: `kubectl.kubernetes.io/default-container="app"` + "\n" + `note="a \"b\""`, Mode: 0o644},
		},
	} {
		if got, err := filesOf(t, volume); err != nil || !maps.Equal(got, want) || (got == nil) != (want == nil) {
			t.Errorf("%s: got %#v, %v; want %#v", volume, got, err, want)
		}
	}
}

func TestATokenIsLeftForTheWriterToFill(t *testing.T) {
	files, err := filesOf(t, "projected: {defaultMode: 256, sources: [{serviceAccountToken: {path: ./a/token, audience: api}}]}")
	if file := files["a/token"]; err != nil || file.Token == nil || file.Token.Audience != "api" || file.Mode != 0o400 {
		t.Errorf("got %#v, %v", files, err)
	}
}

func TestFilesThatCannotBeGiven(t *testing.T) {
	for volume, want := range map[string]string{
		"configMap: {name: absent}":                                  `ConfigMap "absent" does not exist`,
		"secret: {secretName: db, items: [{key: k, path: a}]}":       `has no key "k"`,
		"secret: {secretName: db, items: [{key: user, path: ../a}]}": "relative path inside it",
		"secret: {secretName: db, items: [{key: user, path: /a}]}":   "relative path inside it",
	} {
		if _, err := filesOf(t, volume); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", volume, err, want)
		}
	}
}

func TestReferencesAndPullSecrets(t *testing.T) {
	p := podOf(t, `
		imagePullSecrets: [{name: pull}, {name: absent}, {name: old}],
		initContainers: [{name: init, envFrom: [{configMapRef: {name: a}}]}],
		containers: [{name: app, env: [{name: A, value: a}, {name: B, valueFrom: {secretKeyRef: {name: b, key: k}}}]}],
		volumes: [{name: v, secret: {secretName: c}}, {name: w, projected: {sources: [{downwardAPI: {}}, {configMap: {name: d}}]}}]`)
	if got := fmt.Sprint(References(&p.Revision.Spec)); got != "[Secret/pull Secret/absent Secret/old ConfigMap/a Secret/b Secret/c ConfigMap/d]" {
		t.Errorf("references: %s", got)
	}
	if got := fmt.Sprintf("%s", PullSecrets(p.Revision, p.Sources)); got != "[new old]" {
		t.Errorf("pull secrets: %s", got)
	}
}

func TestAVastDivisorDividesByNoZero(t *testing.T) {
	env, err := envOf(t, `env: [{name: CORES, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: "1e30"}}}]`)
	if _, set := env["CORES"]; err != nil || !set {
		t.Errorf("got %v, %v", env, err)
	}
}

func TestCheckSourcesNamesWhatIsNeededAndAbsent(t *testing.T) {
	for spec, want := range map[string]string{
		`containers: [{name: app, env: [{name: A, value: a}], envFrom: [{secretRef: {name: none, optional: true}}]}]`: "<nil>",
		`containers: [{name: app, envFrom: [{configMapRef: {name: none}}]}]`:                                          `the ConfigMap "none" does not exist`,
		`containers: [{name: app, env: [{name: A, valueFrom: {secretKeyRef: {name: pull, key: none}}}]}]`:             `the Secret "pull" has no key "none"`,
		`containers: [{name: app}], volumes: [{name: v, secret: {secretName: none}}]`:                                 `the Secret "none" does not exist`,
		`containers: [{name: app}], volumes: [{name: v, secret: {secretName: pull, items: [{key: none, path: a}]}}]`:  `the Secret "pull" has no key "none"`,
	} {
		if got := fmt.Sprint(podOf(t, spec).CheckSources()); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s, want %s", spec, got, want)
		}
	}
}
