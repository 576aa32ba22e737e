package apiserver_test

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	applycorev1 "k8s.io/client-go/applyconfigurations/core/v1"
)

func TestInvalidCoreObjectIsRefusedWithItsPath(t *testing.T) {
	ns := namespace(t)
	type data = map[string]string
	half := strings.Repeat("x", 1<<19)
	for _, c := range []struct {
		resource string
		obj      runtime.Object
		want     string
	}{
		{"configmaps", &corev1.ConfigMap{ObjectMeta: named("Upper")}, "metadata.name"},
		{"configmaps", &corev1.ConfigMap{ObjectMeta: named("c"), Data: data{"../up": ""}}, "data[../up]"},
		{"configmaps", &corev1.ConfigMap{ObjectMeta: named("c"), Data: data{"k": ""}, BinaryData: map[string][]byte{"k": {1}}}, "binaryData[k]"},
		{"configmaps", &corev1.ConfigMap{ObjectMeta: named("c"), Data: data{"a": half}, BinaryData: map[string][]byte{"b": []byte(half + "x")}}, "1 MiB"},
		{"secrets", &corev1.Secret{ObjectMeta: named("s"), StringData: data{"..": "hunter2"}}, "data[..]"},
		{"secrets", &corev1.Secret{ObjectMeta: named("s"), StringData: data{"a": half, "b": half + "x"}}, "1 MiB"},
		{"secrets", &corev1.Secret{ObjectMeta: named("s"), Type: corev1.SecretTypeTLS, StringData: data{"tls.crt": ""}}, "data[tls.key]"},
		{"secrets", &corev1.Secret{ObjectMeta: named("s"), Type: corev1.SecretTypeDockerConfigJson}, "data[.dockerconfigjson]: Required"},
		{"secrets", &corev1.Secret{ObjectMeta: named("s"), Type: corev1.SecretTypeDockerConfigJson, StringData: data{".dockerconfigjson": "hunter2"}}, "JSON object"},
		{"services", &corev1.Service{ObjectMeta: named("s")}, "spec.ports"},
		{"services", &corev1.Service{ObjectMeta: named("s"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 70000}}}}, "spec.ports[0].port"},
		{"services", &corev1.Service{ObjectMeta: named("s"), Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeExternalName}}, "spec.externalName"},
		{"events", &corev1.Event{ObjectMeta: named("e"), InvolvedObject: corev1.ObjectReference{Namespace: "other"}}, "involvedObject.namespace"},
	} {
		err := core.CoreV1().RESTClient().Post().Namespace(ns).Resource(c.resource).Body(c.obj).Do(t.Context()).Error()
		if !apierrors.IsInvalid(err) || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", c.resource, err, c.want)
		}
	}
	_, err := core.CoreV1().Secrets(ns).Create(t.Context(), &corev1.Secret{ObjectMeta: named("full"), StringData: data{"a": half, "b": half}}, metav1.CreateOptions{})
	must(t, err)
}

func TestStringDataBecomesDataOnEveryKindOfWrite(t *testing.T) {
	ns := namespace(t)
	secrets := core.CoreV1().Secrets(ns)
	expect := func(s *corev1.Secret, value string) {
		t.Helper()
		if string(s.Data["k"]) != value || string(s.Data["other"]) != "kept" || s.StringData != nil || s.Type != corev1.SecretTypeOpaque {
			t.Errorf("want k=%s, got %v", value, s)
		}
	}
	expect(check(secrets.Create(t.Context(), &corev1.Secret{
		ObjectMeta: named("s"), StringData: map[string]string{"k": "created"}, Data: map[string][]byte{"k": []byte("loses"), "other": []byte("kept")},
	}, metav1.CreateOptions{})), "created")
	for _, kind := range []types.PatchType{types.MergePatchType, types.StrategicMergePatchType} {
		expect(check(secrets.Patch(t.Context(), "s", kind, []byte(`{"stringData":{"k":"`+kind+`"}}`), metav1.PatchOptions{})), string(kind))
	}
	expect(check(secrets.Apply(t.Context(), applycorev1.Secret("s", ns).WithStringData(map[string]string{"k": "applied"}), metav1.ApplyOptions{FieldManager: "m"})), "applied")
}

func TestImmutableDataStays(t *testing.T) {
	ns := namespace(t)
	check(core.CoreV1().Secrets(ns).Create(t.Context(), &corev1.Secret{ObjectMeta: named("x"), Immutable: new(true)}, metav1.CreateOptions{}))
	check(core.CoreV1().ConfigMaps(ns).Create(t.Context(), &corev1.ConfigMap{ObjectMeta: named("x"), Immutable: new(true)}, metav1.CreateOptions{}))
	for _, resource := range []string{"secrets", "configmaps"} {
		for patch, refused := range map[string]bool{`{"data":{"k":"dg=="}}`: true, `{"immutable":false}`: true, `{"metadata":{"labels":{"a":"b"}}}`: false} {
			err := core.CoreV1().RESTClient().Patch(types.MergePatchType).Namespace(ns).Resource(resource).Name("x").Body([]byte(patch)).Do(t.Context()).Error()
			if apierrors.IsInvalid(err) != refused || (err != nil) != refused {
				t.Errorf("%s, %s: %v", resource, patch, err)
			}
		}
	}
}

func TestApplyReportsConflictsAndWritesNothingTwice(t *testing.T) {
	ns := namespace(t)
	apply := func(manager, value string, dryRun ...string) (*corev1.ConfigMap, error) {
		return core.CoreV1().ConfigMaps(ns).Apply(t.Context(), applycorev1.ConfigMap("c", ns).WithData(map[string]string{"k": value}), metav1.ApplyOptions{FieldManager: manager, DryRun: dryRun})
	}
	first := check(apply("one", "a"))
	if got := check(apply("one", "b", metav1.DryRunAll)); got.Data["k"] != "b" {
		t.Errorf("a dry run gave %v", got.Data)
	}
	if _, err := apply("two", "b"); !apierrors.IsConflict(err) {
		t.Errorf("a second manager got %v", err)
	}
	if again := check(apply("one", "a")); again.ResourceVersion != first.ResourceVersion {
		t.Errorf("the object was written again: %v", again)
	}
}

func TestServiceSpecAndStatusAreWrittenApart(t *testing.T) {
	services := core.CoreV1().Services(namespace(t))
	s := check(services.Create(t.Context(), &corev1.Service{ObjectMeta: named("s"), Spec: corev1.ServiceSpec{Ports: []corev1.ServicePort{{Port: 80}}}}, metav1.CreateOptions{}))
	s.Spec.Ports[0].Port, s.Status.LoadBalancer.Ingress = 81, []corev1.LoadBalancerIngress{{Hostname: "here"}}
	s = check(services.UpdateStatus(t.Context(), s, metav1.UpdateOptions{}))
	if s.Spec.Ports[0].Port != 80 || len(s.Status.LoadBalancer.Ingress) != 1 {
		t.Fatalf("after a status write: %v", s)
	}
	stale := s.DeepCopy()
	s.Spec.Ports[0].Port, s.Status = 82, corev1.ServiceStatus{}
	if s = check(services.Update(t.Context(), s, metav1.UpdateOptions{})); s.Spec.Ports[0].Port != 82 || len(s.Status.LoadBalancer.Ingress) != 1 {
		t.Errorf("after a spec write: %v", s)
	}
	if _, err := services.UpdateStatus(t.Context(), stale, metav1.UpdateOptions{}); !apierrors.IsConflict(err) {
		t.Errorf("a stale status write gave %v", err)
	}
}

func TestNamespaceTerminatesUntilItIsFinalized(t *testing.T) {
	name, namespaces := namespace(t), core.CoreV1().Namespaces()
	get := func() *corev1.Namespace { return check(namespaces.Get(t.Context(), name, metav1.GetOptions{})) }
	must(t, namespaces.Delete(t.Context(), name, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}}))
	if ns := get(); ns.Status.Phase != corev1.NamespaceActive || ns.Labels[corev1.LabelMetadataName] != name {
		t.Fatalf("new namespace: %v", ns)
	}
	must(t, namespaces.Delete(t.Context(), name, metav1.DeleteOptions{}))
	must(t, namespaces.Delete(t.Context(), name, metav1.DeleteOptions{}))
	check(namespaces.Patch(t.Context(), name, types.MergePatchType, []byte(`{"spec":{"finalizers":null}}`), metav1.PatchOptions{}))
	ns := get()
	if ns.Status.Phase != corev1.NamespaceTerminating {
		t.Fatalf("deleted namespace: %v", ns)
	}
	if _, err := widgetsIn(admin, name).Create(t.Context(), widget("late"), metav1.CreateOptions{}); !apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause) {
		t.Errorf("a create in it gave %v", err)
	}
	ns.Spec.Finalizers = nil
	check(namespaces.Finalize(t.Context(), ns, metav1.UpdateOptions{}))
	if _, err := namespaces.Get(t.Context(), name, metav1.GetOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("after finalizing: %v", err)
	}
	if _, err := widgetsIn(admin, "nowhere").Create(t.Context(), widget("lost"), metav1.CreateOptions{}); !apierrors.IsNotFound(err) {
		t.Errorf("a create in no namespace gave %v", err)
	}
}

func TestPermanentNamespacesCannotBeDeleted(t *testing.T) {
	for _, name := range []string{"default", "knative-serving"} {
		if err := core.CoreV1().Namespaces().Delete(t.Context(), name, metav1.DeleteOptions{}); !apierrors.IsForbidden(err) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if err := core.CoreV1().RESTClient().Delete().Resource("namespaces").Do(t.Context()).Error(); !apierrors.IsMethodNotSupported(err) {
		t.Errorf("deleting all at once: %v", err)
	}
}

func TestEventsAreSelectedByTheirSubject(t *testing.T) {
	events := core.CoreV1().Events(namespace(t))
	for _, name := range []string{"a", "b"} {
		check(events.Create(t.Context(), &corev1.Event{ObjectMeta: named(name + ".1"), InvolvedObject: corev1.ObjectReference{Kind: "Widget", Name: name}}, metav1.CreateOptions{}))
	}
	if got := check(events.List(t.Context(), metav1.ListOptions{FieldSelector: "involvedObject.kind=Widget,involvedObject.name=b"})).Items; len(got) != 1 || got[0].Name != "b.1" {
		t.Errorf("got %v", got)
	}
	if _, err := events.List(t.Context(), metav1.ListOptions{FieldSelector: "colour=red"}); !apierrors.IsBadRequest(err) {
		t.Errorf("an unknown field gave %v", err)
	}
}
