package admission

import (
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/apiserver/pkg/authentication/user"
	"k8s.io/apiserver/pkg/warning"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/settings"
)

// These wrap a fragment of flow-style YAML in the rest of an object.
func manifest(kind, meta, spec string) string {
	return "{apiVersion: serving.knative.dev/v1, kind: " + kind + ", metadata: {namespace: ns, " + meta + "}, spec: {" + spec + "}}"
}
func service(spec string) string     { return manifest(kindService, "name: shop", spec) }
func route(traffic string) string    { return manifest(kindRoute, "name: shop", "traffic: ["+traffic+"]") }
func withMeta(meta string) string    { return manifest(kindService, "name: shop, "+meta, plainTemplate) }
func withTraffic(list string) string { return service(plainTemplate + ", traffic: [" + list + "]") }
func withTemplateMeta(meta string) string {
	return service("template: {metadata: {" + meta + "}, spec: {" + plainPod + "}}")
}
func withSpec(spec string) string  { return service("template: {spec: {" + spec + "}}") }
func withPod(fields string) string { return withSpec(plainPod + ", " + fields) }
func withContainer(fields string) string {
	return withSpec("containers: [{image: shop, " + fields + "}]")
}
func withSidecar(fields string) string {
	return withSpec("containers: [{image: shop, ports: [{containerPort: 80}]}, {image: side, " + fields + "}]")
}
func withVolume(source, mount string) string {
	return withSpec("containers: [{image: shop, volumeMounts: [{name: v, " + mount + "}]}], volumes: [{name: v, " + source + "}]")
}
func withSource(source string) string { return withVolume(source, "mountPath: /v") }

func ownedBy(kind string) string {
	return "ownerReferences: [{apiVersion: serving.knative.dev/v1, kind: " + kind + ", name: shop, uid: u, controller: true}]"
}

const (
	plainPod      = "containers: [{image: shop}]"
	plainTemplate = "template: {spec: {" + plainPod + "}}"

	podPath       = "spec.template.spec"
	containerPath = podPath + ".containers[0]"
	volumePath    = podPath + ".volumes[0]"
)

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	u := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &u.Object); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return u
}

// writer sends objects through the plugin as an API server does.
type writer struct {
	t        *testing.T
	settings *settings.Settings
	user     string
	warnings []string
}

// newWriter takes settings in the form "defaults/revision-timeout-seconds=10".
func newWriter(t *testing.T, config ...string) *writer {
	t.Helper()
	maps := map[string]map[string]string{}
	for _, entry := range config {
		name, pair, _ := strings.Cut("config-"+entry, "/")
		key, value, _ := strings.Cut(pair, "=")
		if maps[name] == nil {
			maps[name] = map[string]string{}
		}
		maps[name][key] = value
	}
	s, warnings, err := settings.Default("localhost").Parse(maps)
	if err != nil || len(warnings) > 0 {
		t.Fatal(err, warnings)
	}
	return &writer{t: t, settings: s, user: "ann"}
}

func (w *writer) AddWarning(_, text string) { w.warnings = append(w.warnings, text) }

// write changes obj in place. old is nil for a create.
func (w *writer) write(obj, old *unstructured.Unstructured, subresource string) error {
	op, stored := admission.Create, runtime.Object(nil)
	if old != nil {
		op, stored = admission.Update, old
	}
	a := admission.NewAttributesRecord(obj, stored, obj.GroupVersionKind(), "ns", obj.GetName(),
		schema.GroupVersionResource{}, subresource, op, nil, false, &user.DefaultInfo{Name: w.user})
	p := NewPlugin(func() *settings.Settings { return w.settings })
	w.warnings = nil
	ctx := warning.WithWarningRecorder(w.t.Context(), w)
	if err := p.(admission.MutationInterface).Admit(ctx, a, nil); err != nil {
		return err
	}
	return p.(admission.ValidationInterface).Validate(ctx, a, nil)
}

func (w *writer) accept(obj, old *unstructured.Unstructured) *unstructured.Unstructured {
	w.t.Helper()
	if err := w.write(obj, old, ""); err != nil {
		w.t.Fatalf("%v\nwas refused: %v", obj.Object, err)
	}
	return obj
}

func (w *writer) create(text string) *unstructured.Unstructured {
	w.t.Helper()
	return w.accept(parse(w.t, text), nil)
}

// refuse wants a 400 that names path, and returns its text.
func (w *writer) refuse(obj, old *unstructured.Unstructured, path string) string {
	w.t.Helper()
	err := w.write(obj, old, "")
	if !apierrors.IsBadRequest(err) || !strings.HasPrefix(err.Error(), "validation failed: ") {
		w.t.Errorf("%v\ngot %v, want a refusal at %s", obj.Object, err, path)
		return ""
	}
	if text := strings.ReplaceAll(err.Error()+"\n", ", ", "\n "); !strings.Contains(text, " "+path+"\n") {
		w.t.Errorf("got %v\nwant a refusal at %s", err, path)
	}
	return err.Error()
}

func TestOtherGroupsAndStatusPassUntouched(t *testing.T) {
	w := newWriter(t)
	other := parse(t, "{apiVersion: example.com/v1, kind: Service, spec: {template: 1}}")
	if before := other.DeepCopy(); !same(w.accept(other, nil), before) {
		t.Errorf("changed to %v", other)
	}
	broken := parse(t, withContainer("tty: true"))
	before := broken.DeepCopy()
	if err := w.write(broken, w.create(service(plainTemplate)), "status"); err != nil || !same(broken, before) {
		t.Errorf("got %v, %v", broken, err)
	}
}

func TestCreatorStaysAndLastModifierFollowsTheSpec(t *testing.T) {
	w := newWriter(t)
	want := func(obj *unstructured.Unstructured, creator, modifier string) {
		t.Helper()
		if a := obj.GetAnnotations(); a[servingv1.CreatorAnnotation] != creator || a[servingv1.LastModifierAnnotation] != modifier {
			t.Errorf("got %v, want creator %q and lastModifier %q", a, creator, modifier)
		}
	}
	forged := "annotations: {serving.knative.dev/creator: eve, serving.knative.dev/lastModifier: eve}"
	stored := w.create(withMeta(forged))
	want(stored, "ann", "ann")
	want(w.create(route("{revisionName: a, percent: 100}")), "ann", "ann")
	want(w.create(manifest(kindRevision, "name: shop", plainPod)), "ann", "")
	want(w.create(manifest(kindConfiguration, "name: shop, "+forged+", "+ownedBy(kindService), plainTemplate)), "eve", "eve")

	w.user = "bob"
	want(w.accept(parse(t, withMeta("labels: {a: b}")), stored), "ann", "ann")
	want(w.accept(parse(t, withContainer("args: [a]")), stored), "ann", "bob")
	w.refuse(parse(t, withMeta(forged)), stored, "metadata.annotations.serving.knative.dev/creator")
	w.refuse(parse(t, withMeta(forged)), stored, "metadata.annotations.serving.knative.dev/lastModifier")
}

func TestARevisionIsImmutable(t *testing.T) {
	w := newWriter(t)
	revision := func(meta, spec string) *unstructured.Unstructured {
		return parse(t, manifest(kindRevision, "name: shop-1, "+meta, spec))
	}
	stored := w.accept(revision("", plainPod), nil)
	w.accept(revision("annotations: {autoscaling.knative.dev/min-scale: '1'}", plainPod), stored)
	w.refuse(revision("annotations: {autoscaling.knative.dev/min-scale: x}", plainPod), stored, "metadata.annotations.autoscaling.knative.dev/min-scale")
	w.refuse(revision("", plainPod+", timeoutSeconds: 5"), stored, "spec.timeoutSeconds")
}

func TestANamedTemplateChangesOnlyWithItsName(t *testing.T) {
	w := newWriter(t)
	stored := w.create(withTemplateMeta("name: shop-one"))
	w.accept(parse(t, withTemplateMeta("name: shop-one")), stored)
	w.accept(parse(t, withTemplateMeta("name: shop-two, labels: {a: b}")), stored)
	text := w.refuse(parse(t, withTemplateMeta("name: shop-one, labels: {a: b}")), stored, "spec.template.metadata.name")
	if !strings.HasSuffix(text, "changed: spec.template.metadata.labels") {
		t.Errorf("the change is not named in %q", text)
	}
}

func TestNewSettingsDoNotLockOrChangeStoredObjects(t *testing.T) {
	const pod = "containerConcurrency: 50, nodeSelector: {a: b}, " + plainPod
	const scaled = "annotations: {autoscaling.knative.dev/max-scale: '50'}"
	later := newWriter(t, "defaults/container-concurrency-max-limit=10", "defaults/revision-memory-limit=1Gi",
		"autoscaler/max-scale-limit=10", "features/kubernetes.podspec-nodeselector=disabled", "features/secure-pod-defaults=enabled")
	for _, text := range []string{
		service("template: {metadata: {" + scaled + "}, spec: {" + pod + "}}"),
		manifest(kindRevision, "name: shop-1, labels: {serving.knative.dev/configuration: shop}, "+scaled+", "+ownedBy(kindConfiguration), pod),
	} {
		stored := newWriter(t).create(text)
		obj := stored.DeepCopy()
		obj.SetFinalizers([]string{"example.com/hold"})
		obj.SetOwnerReferences(nil)
		if later.accept(obj, stored); !same(obj.Object["spec"], stored.Object["spec"]) {
			t.Errorf("the spec changed to %v", obj.Object["spec"])
		}
	}
}

func TestAnUnreadableStoredObjectCanBeReleasedOrRepaired(t *testing.T) {
	w, stored := newWriter(t), parse(t, withContainer("resources: {limits: {cpu: lots}}"))
	w.accept(stored.DeepCopy(), stored)
	w.accept(parse(t, service(plainTemplate)), stored)
}

func TestFieldsThatOneMachineIgnoresWarnOnce(t *testing.T) {
	for _, tt := range [][2]string{
		{withPod("affinity: {nodeAffinity: {}}"), podPath + ".affinity"},
		{withPod("nodeSelector: {a: b}"), podPath + ".nodeSelector"},
		{withPod("tolerations: [{key: a}]"), podPath + ".tolerations"},
		{withPod("topologySpreadConstraints: [{maxSkew: 1}]"), podPath + ".topologySpreadConstraints"},
		{withPod("priorityClassName: a"), podPath + ".priorityClassName"},
		{withPod("schedulerName: a"), podPath + ".schedulerName"},
		{withPod("shareProcessNamespace: true"), podPath + ".shareProcessNamespace"},
		{withPod("hostNetwork: true"), podPath + ".hostNetwork"},
		{withPod("idleTimeoutSeconds: -1"), podPath + ".idleTimeoutSeconds"},
		{withContainer("resources: {requests: {ephemeral-storage: 1Gi}}"), containerPath + ".resources.requests.ephemeral-storage"},
		{withContainer("resources: {requests: {example.com/gpu: 1}}"), containerPath + ".resources.requests.example.com/gpu"},
		{withSource("image: {reference: a}"), volumePath + ".image"},
		{withVolume("emptyDir: {}", "mountPath: /v, mountPropagation: HostToContainer"), containerPath + ".volumeMounts[0].mountPropagation"},
		{withMeta("annotations: {networking.knative.dev/visibility: cluster-local}"), "metadata.annotations.networking.knative.dev/visibility"},
		{withTemplateMeta("labels: {networking.knative.dev/visibility: cluster-local}"), "spec.template.metadata.labels.networking.knative.dev/visibility"},
		{withTemplateMeta("annotations: {rouse.dev/idel: freeze}"), "spec.template.metadata.annotations.rouse.dev/idel"},
		{withTemplateMeta("labels: {rouse.dev/idle: freeze}"), "spec.template.metadata.labels.rouse.dev/idle"},
		{withMeta("annotations: {rouse.dev/stiky: 1h}"), "metadata.annotations.rouse.dev/stiky"},
		{withTemplateMeta("annotations: {serving.knative.dev/rolloutDuration: 10s}"), "spec.template.metadata.annotations.serving.knative.dev/rolloutDuration"},
		{withTemplateMeta("annotations: {autoscaling.knative.dev/class: keda.example.com}"), "autoscaling.knative.dev/class"},
	} {
		w := newWriter(t, "features/kubernetes.podspec-hostnetwork=enabled", "features/"+string(settings.MountPropagation)+"=enabled")
		stored := w.create(tt[0])
		if len(w.warnings) != 1 || !strings.HasPrefix(w.warnings[0], tt[1]) {
			t.Errorf("got %q, want one warning about %s", w.warnings, tt[1])
		}
		if w.accept(stored.DeepCopy(), stored); len(w.warnings) > 0 {
			t.Errorf("an update without changes warns: %q", w.warnings)
		}
	}
}

func TestNoPropagationIsHonoured(t *testing.T) {
	w := newWriter(t, "features/"+string(settings.MountPropagation)+"=enabled")
	if w.create(withVolume("emptyDir: {}", "mountPath: /v, mountPropagation: None")); len(w.warnings) > 0 {
		t.Errorf("got %q", w.warnings)
	}
}
