package apiserver_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/logs"
	"rouse.dev/rouse/internal/pods"
	"rouse.dev/rouse/internal/testenv"
	"rouse.dev/rouse/internal/workload"
)

// A podRig is a server whose instances the test makes up. Its client speaks protobuf.
type podRig struct {
	logs   *logs.Store
	view   *pods.View
	client *kubernetes.Clientset
	pods   typedcore.PodInterface
}

func (r podRig) add(namespace, name string) *pods.Record {
	revision := &servingv1.Revision{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}}
	revision.Spec.Containers = []corev1.Container{{Name: "app", Image: "app"}}
	revision.Status.ContainerStatuses = []servingv1.ContainerStatus{{Name: "app", ImageDigest: "app@sha256:0"}}
	return r.view.Add(workload.Pod{Revision: revision, Name: name, IP: "10.0.0.9"})
}

func TestPods(t *testing.T) {
	dir := t.TempDir()
	r := podRig{logs: check(logs.Open(t.TempDir()))}
	r.view = pods.NewView(r.logs)
	opts := options(dir, "127.0.0.1:0")
	opts.Pods = r.view
	start(t, opts)
	r.client = kubernetes.NewForConfigOrDie(adminConfig(dir))
	for name, test := range map[string]func(*testing.T, podRig, string){
		"watch-follows-a-selection": watchFollowsASelection,
		"informer-fills":            informerFills,
		"stalled-watch-expires":     stalledWatchExpires,
		"logs-are-of-one-run":       logsAreOfOneRun,
	} {
		r.pods = r.client.CoreV1().Pods(name)
		t.Run(name, func(t *testing.T) { test(t, r, name) })
	}
}

func watchFollowsASelection(t *testing.T, r podRig, namespace string) {
	options := metav1.ListOptions{LabelSelector: "app=one", FieldSelector: "status.phase=Pending"}
	options.ResourceVersion = check(r.pods.List(t.Context(), options)).ResourceVersion
	r.add("elsewhere", "one")
	r.add(namespace, "two")
	record := r.add(namespace, "one")
	record.Waiting(0, "ErrImagePull", "")
	record.Running(0)
	w := check(r.pods.Watch(t.Context(), options))
	defer w.Stop()
	for _, want := range []string{"ADDED ContainerCreating", "MODIFIED ErrImagePull", "DELETED ErrImagePull"} {
		event := <-w.ResultChan()
		pod := event.Object.(*corev1.Pod)
		if got := fmt.Sprint(event.Type, " ", pod.Status.ContainerStatuses[0].State.Waiting.Reason); got != want || pod.ResourceVersion <= options.ResourceVersion {
			t.Errorf("got %s at %s, want %s after %s", got, pod.ResourceVersion, want, options.ResourceVersion)
		}
		options.ResourceVersion = pod.ResourceVersion
	}
	if _, err := r.pods.List(t.Context(), metav1.ListOptions{FieldSelector: "spec.colour=red"}); !apierrors.IsBadRequest(err) {
		t.Errorf("selecting by an unknown field: %v", err)
	}
}

func informerFills(t *testing.T, r podRig, namespace string) {
	record := r.add(namespace, "one")
	factory := informers.NewSharedInformerFactoryWithOptions(r.client, 0, informers.WithNamespace(namespace))
	lister := factory.Core().V1().Pods().Lister().Pods(namespace)
	factory.Start(t.Context().Done())
	t.Cleanup(factory.Shutdown)
	factory.WaitForCacheSync(t.Context().Done())
	_, err := lister.Get("one")
	must(t, err)
	record.Remove()
	testenv.Eventually(t, func() error {
		if _, err := lister.Get("one"); err == nil {
			return errors.New("the informer still has the pod")
		}
		return nil
	})
}

func stalledWatchExpires(t *testing.T, r podRig, namespace string) {
	w := check(r.pods.Watch(t.Context(), metav1.ListOptions{}))
	defer w.Stop()
	record := r.add(namespace, "one")
	for i := range 100_000 { // far more than the connection's buffers hold
		record.Ready(0, i%2 == 0)
	}
	var last watch.Event
	for last = range w.ResultChan() {
	}
	if err := apierrors.FromObject(last.Object); !apierrors.IsResourceExpired(err) {
		t.Errorf("the watch ended with %v", err)
	}
}

func logsAreOfOneRun(t *testing.T, r podRig, namespace string) {
	record := r.add(namespace, "one")
	say := func(text string) { r.logs.Copy(record.LogSource(0), "stdout", strings.NewReader(text)) }
	expect := func(options corev1.PodLogOptions, want string) {
		t.Helper()
		result := r.pods.GetLogs("one", &options).Do(t.Context())
		if got, err := result.Raw(); err == nil && string(got) != want || err != nil && (want == "" || !strings.Contains(result.Error().Error(), want)) {
			t.Errorf("%v: got %.80q, %v; want %.80q", &options, got, result.Error(), want)
		}
	}
	expect(corev1.PodLogOptions{}, "waiting to start: ContainerCreating")
	record.Running(0)
	expect(corev1.PodLogOptions{}, "")
	long := strings.Repeat("x", 40_000) + "\n"
	say(long)
	expect(corev1.PodLogOptions{Previous: true}, "no previous run")
	expect(corev1.PodLogOptions{Container: "other"}, "choose one of app")
	expect(corev1.PodLogOptions{TailLines: new(int64(-1))}, "0 or more")
	record.Ended(0, 1, false, "")
	record.Waiting(0, "CrashLoopBackOff", "")
	expect(corev1.PodLogOptions{Follow: true}, long)
	expect(corev1.PodLogOptions{Previous: true}, long)

	record.Running(0)
	say("a\nb\n")
	expect(corev1.PodLogOptions{Previous: true}, long)
	expect(corev1.PodLogOptions{TailLines: new(int64(1))}, "b\n")
	expect(corev1.PodLogOptions{Follow: true, LimitBytes: new(int64(3))}, "a\nb")
	expect(corev1.PodLogOptions{SinceTime: new(metav1.Unix(1<<33, 0))}, "")
	stream := check(r.pods.GetLogs("one", &corev1.PodLogOptions{Follow: true}).Stream(t.Context()))
	defer func() { _ = stream.Close() }()
	say("last words")
	record.Ended(0, 0, false, "")
	if got := string(check(io.ReadAll(stream))); got != "a\nb\nlast words\n" {
		t.Errorf("following gave %q", got)
	}
}
