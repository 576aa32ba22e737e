package core_test

import (
	"context"
	"flag"
	"fmt"
	"log"
	"net"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"rouse.dev/rouse/internal/apiserver"
	"rouse.dev/rouse/internal/controller/core"
	"rouse.dev/rouse/internal/testenv"
)

// The tests share a server. Each runs its own controllers, so none is parallel.
var (
	server *apiserver.Server
	api    client.Client
)

func TestMain(m *testing.M) {
	flag.Parse()
	if !testing.Verbose() {
		klog.SetLogger(logr.Discard())
	}
	ctrllog.SetLogger(klog.Background())
	dir := check(os.MkdirTemp("", "core"))
	server = check(apiserver.Start(context.Background(), apiserver.Options{
		Dir:      dir,
		Listener: check(net.Listen("tcp", "127.0.0.1:0")),
		CRDs: []*apiextensionsv1.CustomResourceDefinition{{
			ObjectMeta: metav1.ObjectMeta{Name: "widgets.test.rouse.dev"},
			Spec: apiextensionsv1.CustomResourceDefinitionSpec{
				Group: "test.rouse.dev", Scope: apiextensionsv1.NamespaceScoped,
				Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: "Widget", Plural: "widgets"},
				Versions: []apiextensionsv1.CustomResourceDefinitionVersion{{
					Name: "v1", Served: true, Storage: true,
					Schema: &apiextensionsv1.CustomResourceValidation{OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object"}},
				}},
			},
		}},
	}))
	api = check(client.New(server.Config(), client.Options{}))
	code := m.Run()
	server.Stop()
	if err := os.RemoveAll(dir); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

// check is for steps that only prepare a test.
func check[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// world is a namespace and the objects that a test makes in it.
type world struct {
	*testing.T
	ns *corev1.Namespace
}

func newWorld(t *testing.T) world {
	w := world{t, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}}
	w.must(api.Create(t.Context(), w.ns))
	return w
}

func (w world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// run starts the controllers. Of the kinds in these tests they are told of ConfigMaps and Secrets.
func (w world) run() {
	mgr := check(manager.New(server.Config(), manager.Options{Metrics: metrics.Options{BindAddress: "0"}}))
	w.must(core.Setup(mgr, []client.Object{&corev1.ConfigMap{}, &corev1.Secret{}}))
	var running sync.WaitGroup
	running.Go(func() {
		if err := mgr.Start(w.Context()); err != nil {
			w.Error(err)
		}
	})
	w.Cleanup(running.Wait)
}

func (w world) create(kind, name string, owners ...metav1.OwnerReference) client.Object {
	w.Helper()
	obj := &unstructured.Unstructured{}
	obj.SetAPIVersion("v1")
	if kind == "Widget" {
		obj.SetAPIVersion("test.rouse.dev/v1")
	}
	obj.SetKind(kind)
	obj.SetNamespace(w.ns.Name)
	obj.SetName(name)
	obj.SetOwnerReferences(owners)
	w.must(api.Create(w.Context(), obj))
	return obj
}

func ref(owner client.Object) metav1.OwnerReference {
	version, kind := owner.GetObjectKind().GroupVersionKind().ToAPIVersionAndKind()
	return metav1.OwnerReference{APIVersion: version, Kind: kind, Name: owner.GetName(), UID: owner.GetUID()}
}

func blocking(owner client.Object) metav1.OwnerReference {
	r := ref(owner)
	r.BlockOwnerDeletion = new(true)
	return r
}

func (w world) finalizers(obj client.Object, list string) {
	w.Helper()
	w.must(api.Patch(w.Context(), obj, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"finalizers":`+list+`}}`))))
}

func (w world) hold(obj client.Object)    { w.finalizers(obj, `["test.rouse.dev/hold"]`) }
func (w world) release(obj client.Object) { w.finalizers(obj, `null`) }

func (w world) remove(obj client.Object, policy metav1.DeletionPropagation) {
	w.Helper()
	w.must(api.Delete(w.Context(), obj, client.PropagationPolicy(policy)))
}

func (w world) await(obj client.Object, what string, holds func() bool) {
	w.Helper()
	testenv.Eventually(w, func() error {
		w.must(api.Get(w.Context(), client.ObjectKeyFromObject(obj), obj))
		if !holds() {
			return fmt.Errorf("not %s: %v", what, obj)
		}
		return nil
	})
}

func (w world) awaitGone(objects ...client.Object) {
	w.Helper()
	for _, obj := range objects {
		testenv.Eventually(w, func() error {
			if err := api.Get(w.Context(), client.ObjectKeyFromObject(obj), obj); !apierrors.IsNotFound(err) {
				return fmt.Errorf("%v is not gone: %w", obj, err)
			}
			return nil
		})
	}
}

// stay checks that objects exist after the collector has dealt with a later piece of work.
func (w world) stay(objects ...client.Object) {
	w.Helper()
	marker := w.create("ConfigMap", "marker")
	w.remove(marker, metav1.DeletePropagationForeground)
	w.awaitGone(marker)
	for _, obj := range objects {
		w.must(api.Get(w.Context(), client.ObjectKeyFromObject(obj), obj))
	}
}

// eachOwnerKind runs a test with a kind that the collector was given, and one that it must find.
func eachOwnerKind(t *testing.T, test func(w world, kind string)) {
	for _, kind := range []string{"ConfigMap", "Widget"} {
		t.Run(kind, func(t *testing.T) {
			w := newWorld(t)
			w.run()
			test(w, kind)
		})
	}
}

func TestBackgroundDeletionTakesAllThatHasNoOtherOwner(t *testing.T) {
	eachOwnerKind(t, func(w world, kind string) {
		owner, other := w.create(kind, "owner"), w.create(kind, "other")
		child := w.create("Secret", "child", ref(owner))
		grandchild := w.create(kind, "grandchild", ref(child))
		sharedChild := w.create("Secret", "shared", ref(owner), ref(other))
		w.stay(child, grandchild)
		w.remove(owner, metav1.DeletePropagationBackground)
		w.awaitGone(child, grandchild)
		w.await(sharedChild, "left to its other owner", func() bool { return len(sharedChild.GetOwnerReferences()) == 1 })
		w.remove(other, metav1.DeletePropagationBackground)
		w.awaitGone(sharedChild)
	})
}

func TestForegroundDeletionWaitsForBlockingDependentsOnly(t *testing.T) {
	eachOwnerKind(t, func(w world, kind string) {
		owner := w.create(kind, "owner")
		child := w.create("Secret", "child", blocking(owner))
		grandchild, loose := w.create("Secret", "grandchild", blocking(child)), w.create("Secret", "loose", ref(owner))
		w.hold(grandchild)
		w.hold(loose)
		w.stay(child)
		w.remove(owner, metav1.DeletePropagationForeground)
		for _, obj := range []client.Object{grandchild, loose} {
			w.await(obj, "being deleted", func() bool { return obj.GetDeletionTimestamp() != nil })
		}
		w.stay(owner, child)
		w.release(grandchild)
		w.awaitGone(grandchild, child, owner)
		w.stay(loose)
	})
}

func TestForegroundDeletionEndsOnACycle(t *testing.T) {
	w := newWorld(t)
	a := w.create("ConfigMap", "a")
	b := w.create("ConfigMap", "b", blocking(a))
	c := w.create("ConfigMap", "c", blocking(b))
	a.SetOwnerReferences([]metav1.OwnerReference{blocking(c), blocking(a)})
	w.must(api.Update(t.Context(), a))
	w.run()
	w.stay(a, b, c)
	w.remove(a, metav1.DeletePropagationForeground)
	w.awaitGone(a, b, c)
}

func TestOrphanDeletionSparesDependents(t *testing.T) {
	eachOwnerKind(t, func(w world, kind string) {
		owner := w.create(kind, "owner")
		child := w.create("Secret", "child", blocking(owner))
		w.remove(owner, metav1.DeletePropagationOrphan)
		w.awaitGone(owner)
		late := w.create("Secret", "late", blocking(owner))
		for _, obj := range []client.Object{child, late} {
			w.await(obj, "orphaned", func() bool { return len(obj.GetOwnerReferences()) == 0 })
		}
		w.stay(child, late)
	})
}

func TestCollectorCatchesUpOnWhatItMissed(t *testing.T) {
	w := newWorld(t)
	children := map[metav1.DeletionPropagation]client.Object{}
	var owners []client.Object
	for _, policy := range []metav1.DeletionPropagation{"Background", "Foreground", "Orphan"} {
		owner := w.create("ConfigMap", strings.ToLower(string(policy)))
		children[policy], owners = w.create("Secret", owner.GetName(), blocking(owner)), append(owners, owner)
		w.remove(owner, policy)
	}
	namesake := w.create("ConfigMap", "background")
	w.run()
	w.awaitGone(children["Background"], children["Foreground"], owners[1], owners[2])
	w.stay(children["Orphan"], namesake)
}

func TestOwnerThatIsNotWatchedIsLookedUp(t *testing.T) {
	w := newWorld(t)
	service := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: w.ns.Name, Name: "owner"}, Spec: corev1.ServiceSpec{ClusterIP: "None"}}
	w.must(api.Create(t.Context(), service))
	current := metav1.OwnerReference{APIVersion: "v1", Kind: "Service", Name: service.Name, UID: service.UID}
	earlier := current
	earlier.UID = "an-earlier-one"
	kept := []client.Object{
		w.create("Secret", "owned", current),
		w.create("Secret", "of-namespace", metav1.OwnerReference{APIVersion: "v1", Kind: "Namespace", Name: w.ns.Name, UID: w.ns.UID}),
		w.create("Secret", "of-unknown-kind", metav1.OwnerReference{APIVersion: "apps/v1", Kind: "Deployment", Name: "d", UID: "d"}),
	}
	stale := w.create("Secret", "stale", earlier)
	w.run()
	w.awaitGone(stale)
	w.stay(kept...)
}

func TestNamespaceGoesOnceItsContentHas(t *testing.T) {
	w, neighbour := newWorld(t), newWorld(t)
	w.run()
	held, untouched := w.create("Widget", "held"), neighbour.create("Widget", "held")
	content := []client.Object{w.create("Widget", "w"), w.create("Secret", "s"), w.create("ConfigMap", "c"), w.create("Event", "e")}
	w.hold(held)
	w.remove(w.ns, metav1.DeletePropagationBackground)
	w.awaitGone(content...)
	w.await(w.ns, "waiting for the widget", func() bool {
		return len(w.ns.Status.Conditions) == 1 && strings.HasSuffix(w.ns.Status.Conditions[0].Message, ": widgets.test.rouse.dev")
	})
	w.release(held)
	w.awaitGone(held, w.ns)
	neighbour.stay(untouched)
}
