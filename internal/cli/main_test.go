package cli_test

import (
	"bytes"
	"context"
	"errors"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	servingv1beta1 "rouse.dev/rouse/api/serving/v1beta1"
	"rouse.dev/rouse/deploy"
	"rouse.dev/rouse/internal/admission"
	"rouse.dev/rouse/internal/apiserver"
	"rouse.dev/rouse/internal/backlog"
	"rouse.dev/rouse/internal/backlog/embedded"
	"rouse.dev/rouse/internal/build"
	"rouse.dev/rouse/internal/build/language"
	"rouse.dev/rouse/internal/cli"
	"rouse.dev/rouse/internal/datadir"
	"rouse.dev/rouse/internal/deadletter"
	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/function/routes"
	"rouse.dev/rouse/internal/image"
	"rouse.dev/rouse/internal/logs"
	"rouse.dev/rouse/internal/pool"
	"rouse.dev/rouse/internal/settings"
	"rouse.dev/rouse/internal/token"
)

// The server that the tests share, each in a namespace of its own.
var (
	kubeconfig string
	api        client.Client
	logStore   *logs.Store
	builds     *build.Store
	events     *backlog.Store
)

func TestMain(m *testing.M) {
	klog.SetLogger(logr.Discard())
	ctrllog.SetLogger(logr.Discard())
	dir := check(os.MkdirTemp("", "cli"))
	kubeconfig = datadir.Kubeconfig(dir)
	logStore = check(logs.Open(filepath.Join(dir, "logs")))
	images := check(image.Open(filepath.Join(dir, "images")))
	defaults := settings.Default("localhost")
	builds = check(build.Open(filepath.Join(dir, "builds")))
	own := http.NewServeMux()
	own.Handle("/", logs.Handler(logStore))
	routes.Routes{Runtimes: language.Builtin, Store: builds, Pools: pool.NewSet(pool.Room{})}.Register(own)
	storage := &embedded.Server{Dir: filepath.Join(dir, "events")}
	events = backlog.New(storage.Dial)
	engine := delivery.New(delivery.Options{Store: events, Serves: func(string) bool { return false }, Changed: func(delivery.Owner, bool) {}})
	deadletter.Routes{Store: events, Locate: func(_ context.Context, name string) (string, error) { return name, nil }, Engine: engine}.Register(own)
	server := check(apiserver.Start(context.Background(), apiserver.Options{
		Dir:       dir,
		Listener:  check(net.Listen("tcp", "127.0.0.1:0")),
		CRDs:      check(deploy.CRDs()),
		Tokens:    check(token.Open(filepath.Join(dir, "pki"))),
		Roles:     deploy.UserRoles,
		Admission: admission.NewPlugin(func() *settings.Settings { return defaults }),
		Handlers: map[string]http.Handler{
			"/apis/rouse.dev/v1/namespaces/": own,
			routes.Runtimes:                  own,
			image.Path:                       image.Handler(images, func(context.Context) ([]string, error) { return nil, nil }, func() {}),
		},
	}))
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), servingv1.AddToScheme(scheme), servingv1beta1.AddToScheme(scheme), functions.AddToScheme(scheme)); err != nil {
		log.Fatal(err)
	}
	api = check(client.New(server.Config(), client.Options{Scheme: scheme}))
	stop := startStandIn(server.Config(), scheme)

	code := m.Run()
	stop()
	server.Stop()
	engine.Stop(context.Background())
	events.Close()
	storage.Close()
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

// user runs commands in a namespace of its own.
type user struct {
	*testing.T
	namespace, stdin string
}

func newUser(t *testing.T) user {
	t.Parallel()
	ns := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	u := user{T: t}
	u.must(api.Create(t.Context(), ns))
	u.namespace = ns.Name
	return u
}

func (u user) must(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u user) typing(stdin string) user { u.stdin = stdin; return u }

// in chooses the value of -n. Empty leaves the flag out.
func (u user) in(namespace string) user { u.namespace = namespace; return u }

// start runs a command in the background. wait returns its exit status.
func (u user) start(ctx context.Context, line string) (out *result, wait func() int) {
	args := append([]string{"--kubeconfig", kubeconfig}, strings.Fields(line)...)
	if u.namespace != "" {
		args = append([]string{"-n", u.namespace}, args...)
	}
	out = &result{T: u.T}
	code := make(chan int, 1)
	go func() { code <- cli.RunAs(ctx, "rouse", args, strings.NewReader(u.stdin), &out.stdout, &out.stderr) }()
	return out, func() int { return <-code }
}

func (u user) exits(want int, line string) *result {
	u.Helper()
	out, wait := u.start(u.Context(), line)
	if code := wait(); code != want {
		u.Fatalf("rouse %s: status %d, want %d\n%s%s", line, code, want, &out.stdout, &out.stderr)
	}
	return out
}

func (u user) runs(line string) *result  { u.Helper(); return u.exits(0, line) }
func (u user) fails(line string) *result { u.Helper(); return u.exits(1, line) }

func (u user) get(name string, obj client.Object) error {
	return api.Get(u.Context(), client.ObjectKey{Namespace: u.namespace, Name: name}, obj)
}

func (u user) service(name string) *servingv1.Service {
	u.Helper()
	svc := &servingv1.Service{}
	u.must(u.get(name, svc))
	return svc
}

// folder writes pairs of a name and a content.
func (u user) folder(files ...string) string {
	dir := u.TempDir()
	for i := 0; i < len(files); i += 2 {
		u.must(os.WriteFile(filepath.Join(dir, files[i]), []byte(files[i+1]), 0o600))
	}
	return dir
}

type result struct {
	*testing.T
	stdout, stderr sharedBuffer
}

// prints requires patterns of standard output, and says requires them of standard error.
func (r *result) prints(patterns ...string) *result { r.Helper(); return r.has(&r.stdout, patterns) }
func (r *result) says(patterns ...string) *result   { r.Helper(); return r.has(&r.stderr, patterns) }

func (r *result) has(stream *sharedBuffer, patterns []string) *result {
	r.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(pattern).MatchString(stream.String()) {
			r.Errorf("no %q in\n%s", pattern, stream)
		}
	}
	return r
}

func (r *result) omits(text string) *result {
	r.Helper()
	if all := r.stdout.String() + r.stderr.String(); strings.Contains(all, text) {
		r.Errorf("unwanted %q in\n%s", text, all)
	}
	return r
}

// sharedBuffer can be read while a command writes to it.
type sharedBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *sharedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *sharedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

func (b *sharedBuffer) holds(text string) func() error {
	return func() error {
		if got := b.String(); !strings.Contains(got, text) {
			return errors.New("no " + text + " in " + got)
		}
		return nil
	}
}
