package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/build"
	"rouse.dev/rouse/internal/build/language"
	"rouse.dev/rouse/internal/build/podbuild"
	"rouse.dev/rouse/internal/function"
	"rouse.dev/rouse/internal/store"
)

// TestMain is the program itself in the processes that the tests start.
func TestMain(m *testing.M) {
	if os.Getenv("BE_ROUSE_BUILDER") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

// The source of a toy function is the script that compiles it.
const toy = `
image: dev.local/toy:latest
suffix: .sh
dependencyFile: needs.txt
installed: [libs]
run: [toy]
files:
  find.sh: echo version 4.2
  install.sh: echo RAN-INSTALL; mkdir libs; cp needs.txt libs
  compile.sh: . ./hello.sh
`

// A rig is a real store, and a stand-in for a cluster that runs a build's container as a process.
type rig struct {
	*testing.T
	options podbuild.Options
	store   store.Client
	// away has the store refuse all, and refused counts how often.
	away    atomic.Bool
	refused atomic.Int32
	running sync.WaitGroup

	mu      sync.Mutex
	pods    map[string]*pod
	created int
	// stuck, if set, is the status of Pods, which then do not run.
	stuck *corev1.PodStatus
}

type pod struct {
	corev1.Pod
	log   string
	stop  context.CancelFunc
	ended chan struct{}
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	r := &rig{T: t, pods: map[string]*pod{}}
	disk, err := store.OpenDisk(t.TempDir())
	r.must(err)
	key := []byte(rand.Text())
	blobs := store.Handler(disk, key)
	storeServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		if r.away.Load() {
			r.refused.Add(1)
			panic(http.ErrAbortHandler)
		}
		blobs.ServeHTTP(w, request)
	}))
	api := httptest.NewServer(r.api())
	t.Cleanup(func() { r.running.Wait(); api.Close(); storeServer.Close() })
	client, err := kubernetes.NewForConfig(&rest.Config{Host: api.URL, QPS: -1, ContentConfig: rest.ContentConfig{ContentType: "application/json"}})
	r.must(err)
	r.options, r.store = podbuild.Options{Client: client, Image: "rouse", StoreURL: storeServer.URL, Key: key}, store.Client{URL: storeServer.URL, Key: key}
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) api() http.Handler {
	const pods = "/api/v1/namespaces/default/pods"
	mux := http.NewServeMux()
	handle := func(pattern string, answer func(*http.Request, *pod) any) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, request *http.Request) {
			r.mu.Lock()
			defer r.mu.Unlock()
			w.Header().Set("Content-Type", "application/json")
			if name := request.PathValue("name"); name != "" && r.pods[name] == nil {
				w.WriteHeader(http.StatusNotFound)
			} else {
				_ = json.NewEncoder(w).Encode(answer(request, r.pods[name]))
			}
		})
	}
	list := func(*http.Request, *pod) any {
		var list corev1.PodList
		for _, p := range r.pods {
			list.Items = append(list.Items, p.Pod)
		}
		return list
	}
	handle("GET /api/v1/pods", list)
	handle("GET "+pods, list)
	handle("POST "+pods, func(request *http.Request, _ *pod) any { return r.createLocked(request.Body) })
	handle("GET "+pods+"/{name}", func(_ *http.Request, p *pod) any { return p.Pod })
	handle("DELETE "+pods+"/{name}", func(_ *http.Request, p *pod) any {
		p.stop()
		delete(r.pods, p.Name)
		return p.Pod
	})
	mux.HandleFunc("GET "+pods+"/{name}/log", r.serveLog)
	return mux
}

func (r *rig) createLocked(body io.Reader) corev1.Pod {
	ctx, stop := context.WithCancel(r.Context())
	work := r.TempDir()
	p := &pod{log: filepath.Join(work, "log"), stop: stop, ended: make(chan struct{})}
	_ = json.NewDecoder(body).Decode(&p.Pod)
	p.UID, p.CreationTimestamp, r.pods[p.Name] = types.UID(rand.Text()), metav1.Now(), p
	if r.created++; r.stuck != nil {
		p.Status = *r.stuck
		return p.Pod
	}
	main := p.Spec.Containers[0]
	command := r.program(ctx, slices.Concat([]string{"build", work, r.TempDir()}, main.Args)...)
	log, err := os.Create(p.log)
	command.Stdout, command.Stderr = log, log
	if err := errors.Join(err, command.Start(), log.Close()); err != nil {
		r.Error(err)
	}
	p.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: main.Name, State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
	r.running.Go(func() {
		_ = command.Wait()
		r.mu.Lock()
		defer r.mu.Unlock()
		p.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: int32(command.ProcessState.ExitCode())}}
		close(p.ended)
	})
	return p.Pod
}

func (r *rig) serveLog(w http.ResponseWriter, request *http.Request) {
	r.mu.Lock()
	p := r.pods[request.PathValue("name")]
	r.mu.Unlock()
	if p == nil {
		w.WriteHeader(http.StatusNotFound)
		return
	}
	log, _ := os.Open(p.log)
	defer func() { _ = log.Close() }()
	for following := request.URL.Query().Has("follow"); following && request.Context().Err() == nil; {
		_, _ = io.Copy(w, log)
		_ = http.NewResponseController(w).Flush()
		select {
		case <-p.ended:
			following = false
		case <-time.After(10 * time.Millisecond):
		}
	}
	_, _ = io.Copy(w, log)
}

func (r *rig) program(ctx context.Context, args ...string) *exec.Cmd {
	self, _ := os.Executable()
	command := exec.CommandContext(ctx, self, args...)
	command.Env = []string{"BE_ROUSE_BUILDER=1", "PATH=" + os.Getenv("PATH")}
	command.Cancel = func() error { return command.Process.Signal(syscall.SIGTERM) }
	return command
}

func (r *rig) wantPods(created, left int) {
	r.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.created != created || len(r.pods) != left {
		r.Errorf("%d Pods were created and %d are left, want %d and %d", r.created, len(r.pods), created, left)
	}
}

// leader returns a controller that has just started.
func (r *rig) leader() *podbuild.Builds { return podbuild.New(r.options) }

func request(source build.Source) *build.Request {
	table, err := language.Extend(map[string]string{"toy": toy})
	if err != nil {
		panic(err)
	}
	return &build.Request{Namespace: "default", Runtime: table["toy"], Toolchain: table["toy"].Image, Module: "hello", Function: "main", Source: source, Deps: "left-pad"}
}

func script(text string) *build.Request { return request(build.Source{Inline: []byte(text)}) }

func (r *rig) build(ctx context.Context, builds *podbuild.Builds, request *build.Request) (*build.Artifact, error) {
	fn := &functions.Function{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "hello", UID: "1"}}
	place, placeErr := function.Workshop(fn, request.Toolchain)
	output, err := builds.NewOutput(ctx, fn.Namespace, fn.Name)
	if err := errors.Join(placeErr, err); err != nil {
		return nil, err
	}
	defer func() { _ = output.Close() }()
	return builds.Build(ctx, build.Site{Function: fn, Revision: place}, request, output)
}

func (r *rig) built(request *build.Request) *build.Artifact {
	r.Helper()
	artifact, err := r.build(r.Context(), r.leader(), request)
	r.must(err)
	return artifact
}

func (r *rig) output() string {
	r.Helper()
	var text bytes.Buffer
	r.must(r.leader().Follow(r.Context(), "default", "hello", &text, func() {}))
	return text.String()
}
