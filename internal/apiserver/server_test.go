package apiserver_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	crdclient "k8s.io/apiextensions-apiserver/pkg/client/clientset/clientset/typed/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"rouse.dev/rouse/internal/apiserver"
	"rouse.dev/rouse/internal/apiserver/pki"
	"rouse.dev/rouse/internal/datadir"
)

func TestKeysArePrivate(t *testing.T) {
	for _, path := range []string{datadir.Kubeconfig(sharedDir), filepath.Join(sharedDir, "pki", "ca.pem"), pki.SealerFile(filepath.Join(sharedDir, "pki")), filepath.Join(sharedDir, "etcd")} {
		if mode := check(os.Stat(path)).Mode(); mode&0o077 != 0 {
			t.Errorf("%s has mode %v", path, mode)
		}
	}
}

func TestRawHandlerHasNoLimitOnTimeOrSize(t *testing.T) {
	response, err := check(rest.HTTPClientFor(admin)).Post(admin.Host+"/apis/rouse.dev/v1/images", "application/x-tar", bytes.NewReader(make([]byte, 10_000_000)))
	must(t, err)
	if got := string(check(io.ReadAll(response.Body))); got != "10000000 false" {
		t.Errorf("bytes read and deadline: %s", got)
	}
	must(t, response.Body.Close())
}

func TestAdmissionSeesCustomAndCoreKinds(t *testing.T) {
	ns := namespace(t)
	create := map[string]func(labels map[string]string) (metav1.Object, error){
		apiserver.ControllerUser: func(labels map[string]string) (metav1.Object, error) {
			w := widget("w")
			w.SetLabels(labels)
			return widgetsIn(shared.Config(), ns).Create(t.Context(), w, metav1.CreateOptions{})
		},
		"admin": func(labels map[string]string) (metav1.Object, error) {
			return core.CoreV1().ConfigMaps(ns).Create(t.Context(), &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "c", Labels: labels}}, metav1.CreateOptions{})
		},
	}
	for user, create := range create {
		if _, err := create(map[string]string{"refuse": "yes"}); !apierrors.IsForbidden(err) {
			t.Errorf("%s: got %v, want a refusal", user, err)
		}
		obj, err := create(map[string]string{"stamp": "yes"})
		must(t, err)
		if got := obj.GetAnnotations()["by"]; got != user {
			t.Errorf("stamped by %q, want %q", got, user)
		}
	}
}

func TestControllersLeaveManagedFieldsOnlyWhenTheyApply(t *testing.T) {
	ns := namespace(t)
	controller, user := widgetsIn(shared.Config(), ns), widgetsIn(admin, ns)
	created := check(controller.Create(t.Context(), widget("created"), metav1.CreateOptions{}))
	created.Object["status"] = map[string]any{"ready": true}
	if got := check(controller.UpdateStatus(t.Context(), created, metav1.UpdateOptions{})).GetManagedFields(); len(got) != 0 {
		t.Errorf("a controller's object has %v", got)
	}
	if len(check(controller.Apply(t.Context(), "applied", widget("applied"), metav1.ApplyOptions{FieldManager: "c"})).GetManagedFields()) == 0 {
		t.Error("an applied object is not tracked")
	}
	if len(check(user.Create(t.Context(), widget("users"), metav1.CreateOptions{})).GetManagedFields()) == 0 {
		t.Error("a user's object is not tracked")
	}
}

func TestRestartKeepsDataAndCredentialsAndRewritesOnlyChangedCRDs(t *testing.T) {
	dir := t.TempDir()
	opts := options(dir, "127.0.0.1:0")
	address := opts.Listener.Addr().String()
	s := start(t, opts)
	first := adminConfig(dir)
	client := kubernetes.NewForConfigOrDie(first)
	crd := func() *apiextensionsv1.CustomResourceDefinition {
		return check(crdclient.NewForConfigOrDie(first).CustomResourceDefinitions().Get(t.Context(), opts.CRDs[0].Name, metav1.GetOptions{}))
	}
	if v2 := check(client.RESTClient().Get().AbsPath("/openapi/v2").SetHeader("Accept", "application/json").DoRaw(t.Context())); !bytes.Contains(v2, []byte("The paint on the widget.")) {
		t.Error("OpenAPI v2 lacks the CRD")
	}
	installed := crd()
	if at := apihelpers.FindCRDCondition(installed, apiextensionsv1.Established).LastTransitionTime; !at.Before(&installed.CreationTimestamp) {
		t.Errorf("established at %v, so creates are delayed", at)
	}
	made := check(widgetsIn(first, "default").Create(t.Context(), widget("kept"), metav1.CreateOptions{}))
	check(client.CoreV1().Secrets("knative-serving").Create(t.Context(), &corev1.Secret{ObjectMeta: named("kept"), StringData: map[string]string{"k": "v"}}, metav1.CreateOptions{}))
	s.Stop()

	s = start(t, options(dir, address))
	if got := check(widgetsIn(first, "default").Get(t.Context(), "kept", metav1.GetOptions{})); got.GetUID() != made.GetUID() {
		t.Errorf("widget: %v", got)
	}
	if got := check(client.CoreV1().Secrets("knative-serving").Get(t.Context(), "kept", metav1.GetOptions{})); string(got.Data["k"]) != "v" {
		t.Errorf("secret: %v", got)
	}
	if crd().ResourceVersion != installed.ResourceVersion {
		t.Error("an unchanged CRD was rewritten")
	}
	s.Stop()

	opts = options(dir, address)
	opts.CRDs[0].Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["spec"].Properties["shape"] = apiextensionsv1.JSONSchemaProps{Type: "string"}
	start(t, opts)
	round := widget("round")
	round.Object["spec"] = map[string]any{"shape": "round"}
	_, err := widgetsIn(first, "default").Create(t.Context(), round, metav1.CreateOptions{FieldValidation: "Strict"})
	must(t, err)
}

func TestStopEndsWatchesAndRawRequests(t *testing.T) {
	opts := options(t.TempDir(), "127.0.0.1:0")
	opts.Handlers = map[string]http.Handler{"/apis/rouse.dev/v1/follow/": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		_, _ = io.WriteString(w, "goodbye")
	})}
	s := start(t, opts)
	config := s.Config()
	watcher := check(widgetsIn(config, "").Watch(t.Context(), metav1.ListOptions{}))
	response := check(check(rest.HTTPClientFor(config)).Get(config.Host + "/apis/rouse.dev/v1/follow/logs"))
	silent := check(net.Dial("tcp", opts.Listener.Addr().String()))
	s.Stop()

	for event := range watcher.ResultChan() {
		t.Errorf("the watch ended with %v", event)
	}
	if body, err := io.ReadAll(response.Body); string(body) != "goodbye" {
		t.Errorf("the raw request ended with %q, %v", body, err)
	}
	must(t, response.Body.Close())
	if _, err := silent.Read(make([]byte, 1)); err == nil {
		t.Error("a silent connection is still open")
	}
	must(t, silent.Close())
	select {
	case err := <-s.Err():
		t.Errorf("a stop was reported as %v", err)
	default:
	}
}

func TestFailedStartFreesTheFolderAndThePort(t *testing.T) {
	dir := t.TempDir()
	opts := options(dir, "127.0.0.1:0")
	address := opts.Listener.Addr().String()
	opts.CRDs[0].Spec.Scope = "Everywhere"
	if _, err := apiserver.Start(t.Context(), opts); err == nil || !strings.Contains(err.Error(), "spec.scope") {
		t.Fatalf("an invalid CRD gave %v", err)
	}
	for limit := time.Duration(0); limit < time.Second; limit = 2*limit + 50*time.Millisecond {
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		s, err := apiserver.Start(ctx, options(dir, address))
		cancel()
		if err == nil {
			s.Stop()
		} else if !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("a start given %v: %v", limit, err)
		}
	}
	start(t, options(dir, address))
}

func TestDamagedFilesAreNamed(t *testing.T) {
	for _, file := range []string{"pki/ca.pem", "etcd/member/snap/db"} {
		dir := t.TempDir()
		path := filepath.Join(dir, file)
		must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		must(t, os.WriteFile(path, bytes.Repeat([]byte("junk"), 10_000), 0o600))
		_, err := apiserver.Start(t.Context(), options(dir, "127.0.0.1:0"))
		if err == nil || !strings.Contains(err.Error(), dir) || !strings.Contains(err.Error(), "restore") {
			t.Errorf("%s: %v", file, err)
		}
	}
}

func TestWatchReplaysChangesSinceAVersion(t *testing.T) {
	maps := core.CoreV1().ConfigMaps(namespace(t))
	since := check(maps.List(t.Context(), metav1.ListOptions{})).ResourceVersion
	c := check(maps.Create(t.Context(), &corev1.ConfigMap{ObjectMeta: named("c")}, metav1.CreateOptions{}))
	c.Data = map[string]string{"k": "v"}
	check(maps.Update(t.Context(), c, metav1.UpdateOptions{}))
	must(t, maps.Delete(t.Context(), "c", metav1.DeleteOptions{}))

	watcher := check(maps.Watch(t.Context(), metav1.ListOptions{ResourceVersion: since}))
	defer watcher.Stop()
	for _, want := range []watch.EventType{watch.Added, watch.Modified, watch.Deleted} {
		if got := <-watcher.ResultChan(); got.Type != want {
			t.Fatalf("got %v, want %s", got, want)
		}
	}
}

func TestWatchListMarksTheEndOfTheInitialEvents(t *testing.T) {
	ns := namespace(t)
	check(widgetsIn(admin, ns).Create(t.Context(), widget("w"), metav1.CreateOptions{}))
	check(core.CoreV1().Secrets(ns).Create(t.Context(), &corev1.Secret{ObjectMeta: named("s")}, metav1.CreateOptions{}))
	list := metav1.ListOptions{SendInitialEvents: new(true), AllowWatchBookmarks: true, ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan}
	for _, watcher := range []watch.Interface{check(widgetsIn(admin, ns).Watch(t.Context(), list)), check(core.CoreV1().Secrets(ns).Watch(t.Context(), list))} {
		first, second := <-watcher.ResultChan(), <-watcher.ResultChan()
		watcher.Stop()
		if first.Type != watch.Added || second.Type != watch.Bookmark || second.Object.(metav1.Object).GetAnnotations()[metav1.InitialEventsAnnotationKey] != "true" {
			t.Errorf("got %v, then %v", first, second)
		}
	}
}
