package apiserver_test

import (
	"context"
	"errors"
	"flag"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/go-logr/logr"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/admission"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/yaml"

	"rouse.dev/rouse/deploy"
	"rouse.dev/rouse/internal/apiserver"
	"rouse.dev/rouse/internal/datadir"
	"rouse.dev/rouse/internal/token"
)

// The server that most tests share, each in a namespace of its own.
var (
	shared    *apiserver.Server
	sharedDir string
	admin     *rest.Config
	core      *kubernetes.Clientset
)

var widgets = schema.GroupVersionResource{Group: "test.rouse.dev", Version: "v1", Resource: "widgets"}

func TestMain(m *testing.M) {
	flag.Parse()
	if !testing.Verbose() {
		klog.SetLogger(logr.Discard())
	}
	root := check(os.MkdirTemp("", "apiserver"))
	// Longer than the address of a Unix socket can be.
	sharedDir = filepath.Join(root, strings.Repeat("data folder ", 12))
	opts := options(sharedDir, "127.0.0.1:0")
	opts.Admission = stamper{admission.NewHandler(admission.Create)}
	opts.Handlers = map[string]http.Handler{"/apis/rouse.dev/v1/": http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n, _ := io.Copy(io.Discard, r.Body)
		_, hasDeadline := r.Context().Deadline()
		_, _ = io.WriteString(w, strconv.FormatInt(n, 10)+" "+strconv.FormatBool(hasDeadline))
	})}
	shared = check(apiserver.Start(context.Background(), opts))
	admin = adminConfig(sharedDir)
	core = kubernetes.NewForConfigOrDie(admin)
	code := m.Run()
	shared.Stop()
	if err := os.RemoveAll(root); err != nil {
		log.Fatal(err)
	}
	os.Exit(code)
}

// stamper marks what is labelled "stamp", and refuses what is labelled "refuse".
type stamper struct{ *admission.Handler }

func (stamper) Admit(_ context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	if obj := a.GetObject().(metav1.Object); obj.GetLabels()["stamp"] != "" {
		obj.SetAnnotations(map[string]string{"by": a.GetUserInfo().GetName()})
	}
	return nil
}

func (stamper) Validate(_ context.Context, a admission.Attributes, _ admission.ObjectInterfaces) error {
	if a.GetObject().(metav1.Object).GetLabels()["refuse"] != "" {
		return admission.NewForbidden(a, errors.New("as asked"))
	}
	return nil
}

// check is for steps that only prepare a test.
func check[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func options(dir, address string) apiserver.Options {
	crd := &apiextensionsv1.CustomResourceDefinition{}
	if err := yaml.UnmarshalStrict(check(os.ReadFile("testdata/widgets.yaml")), crd); err != nil {
		panic(err)
	}
	return apiserver.Options{
		Dir:      dir,
		Listener: check(net.Listen("tcp", address)),
		CRDs:     []*apiextensionsv1.CustomResourceDefinition{crd},
		Tokens:   check(token.Open(filepath.Join(dir, "pki"))),
		Roles:    deploy.UserRoles,
		Version:  "v0.1.0+dirty (test)",
	}
}

func start(t *testing.T, opts apiserver.Options) *apiserver.Server {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	s, err := apiserver.Start(ctx, opts)
	must(t, err)
	t.Cleanup(s.Stop)
	return s
}

func adminConfig(dir string) *rest.Config {
	config := check(clientcmd.BuildConfigFromFlags("", datadir.Kubeconfig(dir)))
	config.QPS = -1
	config.ContentType = "application/vnd.kubernetes.protobuf"
	return config
}

func namespace(t *testing.T) string {
	t.Helper()
	ns, err := core.CoreV1().Namespaces().Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}, metav1.CreateOptions{})
	must(t, err)
	return ns.Name
}

func named(name string) metav1.ObjectMeta { return metav1.ObjectMeta{Name: name} }

func widget(name string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "test.rouse.dev/v1", "kind": "Widget",
		"metadata": map[string]any{"name": name},
		"spec":     map[string]any{"colour": "red"},
	}}
}

func widgetsIn(config *rest.Config, namespace string) dynamic.ResourceInterface {
	return dynamic.NewForConfigOrDie(config).Resource(widgets).Namespace(namespace)
}
