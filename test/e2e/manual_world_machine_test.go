//go:build linux && !cluster

package e2e

import (
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	natsd "github.com/nats-io/nats-server/v2/server"
	"github.com/twmb/franz-go/pkg/kfake"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backlog/embedded"
	"rouse.dev/rouse/internal/testenv"
	"rouse.dev/rouse/internal/testenv/kinesalite"
	"rouse.dev/rouse/internal/testenv/selfsigned"
)

const (
	// ownServers names the world whose examples start their own.
	ownServers    = "servers"
	worldVariable = "ROUSE_E2E_WORLD"
	kinesisHost   = "kinesis.eu-west-1.amazonaws.com"
	// exampleLimit leaves room for a first build in Go on a busy machine.
	exampleLimit = 5 * time.Minute
)

// A world is the machine that the manual assumes: default ports and folders, and names that all lead to loopback.
type world struct {
	dir      string
	server   *server                              // nil if the examples start their own
	original map[string]unstructured.Unstructured // what that had before any example
}

// inWorld calls run in a copy of this process that has network and mount namespaces of its own, and runs only this test.
func inWorld(t *testing.T, withServer bool, run func(*world)) {
	if os.Getenv(worldVariable) != "" {
		run(newWorld(t, withServer))
		return
	}
	t.Parallel()
	only := "^" + strings.ReplaceAll(t.Name(), "/", "$/^") + "$"
	if asked := strings.SplitN(flag.Lookup("test.run").Value.String(), "/", 3); len(asked) == 3 {
		only += "/" + asked[2]
	}
	cmd := exec.Command("/proc/self/exe", "-test.run", only, "-test.v="+fmt.Sprint(testing.Verbose()))
	cmd.Env = append(os.Environ(), worldVariable+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	output, err := cmd.CombinedOutput()
	t.Logf("\n%s", regexp.MustCompile(`(?m)^=== .*\n`).ReplaceAll(output, nil))
	testenv.Must(t, err)
}

func newWorld(t *testing.T, withServer bool) *world {
	w := &world{dir: t.TempDir()}
	top, err := filepath.Abs(checkout)
	testenv.Must(t, err)
	mountFor(t, "tmpfs", w.dir, "")
	w.write(t, "upper/etc/hosts", "127.0.0.1 localhost rouse.example.com kafka kafka.kubeless kafka.example.com nats nats-1 "+kinesisHost+"\n")
	w.write(t, "upper/etc/resolv.conf", "nameserver 127.0.0.1\n")
	w.write(t, "upper/etc/nsswitch.conf", "hosts: files\n")
	// Cgroups are the machine's, and are named after the data folder's real path. So the usual paths are links.
	for link, folder := range map[string]string{"/var/lib/rouse": "/data", "/srv/rouse": "/restored"} {
		testenv.Must(t, errors.Join(os.MkdirAll(filepath.Dir(w.dir+"/upper"+link), 0o755), os.Symlink(w.dir+folder, w.dir+"/upper"+link), os.Mkdir(w.dir+folder, 0o700)))
	}
	for dir, upper := range map[string]string{"/etc": "/etc", "/usr": "/usr", "/var/lib": "/var/lib", "/srv": "/srv", top: "/checkout"} {
		upper, work := w.dir+"/upper"+upper, w.dir+"/work"+upper
		testenv.Must(t, errors.Join(os.MkdirAll(upper, 0o755), os.MkdirAll(work, 0o755)))
		mountFor(t, "overlay", dir, fmt.Sprintf("lowerdir=%s,upperdir=%s,workdir=%s", dir, upper, work))
	}
	for _, host := range []string{"shop.example.com", "nats-1", kinesisHost} {
		cert, key := selfsigned.PEM(t, host, -time.Hour, 24*time.Hour)
		w.write(t, host+".crt", string(cert))
		w.write(t, host+".key", string(key))
	}
	caches, err := exec.Command("go", "env", "GOCACHE", "GOMODCACHE").Output()
	testenv.Must(t, err)
	buildCache, moduleCache, _ := strings.Cut(strings.TrimSpace(string(caches)), "\n")
	for name, value := range map[string]string{
		"WORLD": w.dir, "CHECKOUT": top, "APP": built("app.tar"), "PATH": built("") + ":" + top + "/test/e2e/testdata/manual/bin:" + os.Getenv("PATH") + ":/usr/local/bin",
		"KUBECONFIG": "", "KUBECACHEDIR": w.dir + "/cache", "SSL_CERT_FILE": w.dir + "/" + kinesisHost + ".crt", "NO_PROXY": "*", "no_proxy": "*", "PIP_NO_INDEX": "1",
		"GOPROXY": "off", "GOFLAGS": "-buildvcs=false", "CGO_ENABLED": "0", "GOCACHE": buildCache, "GOMODCACHE": moduleCache,
	} {
		t.Setenv(name, value)
	}
	if withServer {
		w.server = &server{dir: w.dir, args: []string{"up", "--https", "127.0.0.1:8443"}}
		u := launch(t, w.server)
		u.run("kubectl", "create", "namespace", "shop")
		w.original = w.objects(t)
	}
	return w
}

func mountFor(t *testing.T, kind, dir, options string) {
	testenv.Must(t, syscall.Mount(kind, dir, kind, 0, options))
	t.Cleanup(func() { _ = syscall.Unmount(dir, syscall.MNT_DETACH) })
}

func (w *world) write(t *testing.T, name, text string) {
	name = filepath.Join(w.dir, name)
	testenv.Must(t, errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, []byte(text), 0o644)))
}

var (
	// mishap finds the failures that an exit status can miss.
	mishap = regexp.MustCompile(`(?m)^(rouse|kubeless): .*|^.*(level=ERROR|unknown field|Warning: .*unknown).*`)
	// loggedRemark finds the platform's own lines in a log, which begin as a command's errors do.
	loggedRemark = regexp.MustCompile(`(?m)^rouse: (warning|Exited): .*`)
)

// run gives an example what it takes for granted, runs it, waits for all that it has made to be ready, and removes that.
func (w *world) run(t *testing.T, e example, nearestManifest string) {
	w.startStandIns(t, e)
	var left map[string]unstructured.Unstructured
	if w.server != nil {
		defer func() {
			if t.Failed() {
				left = w.objects(t)
			}
			w.reset(t, left)
		}()
	}
	ctx, cancel := context.WithTimeout(t.Context(), exampleLimit)
	defer cancel()
	cmd := exec.CommandContext(ctx, "bash", "-c", ". testdata/manual/run.sh\n"+e.script())
	cmd.Env = append(os.Environ(), "HOME="+t.TempDir(), "EXAMPLE="+e.text, "MANIFEST="+nearestManifest, fmt.Sprint("HAS_SERVER=", w.server != nil))
	cmd.Stdin = strings.NewReader("hunter2\n")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 10 * time.Second
	output, err := cmd.CombinedOutput()
	if line := mishap.Find(loggedRemark.ReplaceAll(output, nil)); err == nil && line != nil {
		err = errors.New(string(line))
	}
	if err != nil {
		t.Fatalf("%s:%d: %v\n%s\nIt printed:\n%s", e.page, e.line, errors.Join(ctx.Err(), err), e.text, output)
	}
	if w.server != nil {
		testenv.Eventually(t, func() error {
			left = w.objects(t)
			return unready(left)
		})
	}
}

func (w *world) startStandIns(t *testing.T, e example) {
	secure := func(host string) *tls.Config {
		pair, err := tls.LoadX509KeyPair(w.dir+"/"+host+".crt", w.dir+"/"+host+".key")
		testenv.Must(t, err)
		return &tls.Config{Certificates: []tls.Certificate{pair}}
	}
	if e.has(`(?i)kafka|rouse topic|deadletters`) {
		cluster, err := kfake.NewCluster(kfake.Ports(9092, 9093))
		testenv.Must(t, err)
		t.Cleanup(cluster.Close)
	}
	if e.has(`(?i)nats`) {
		server, err := embedded.Start(&natsd.Options{Host: testsAddress, Port: 4222, NoSigs: true, StoreDir: t.TempDir(), TLSConfig: secure("nats-1"), TLSTimeout: 30, AllowNonTLS: true})
		testenv.Must(t, err)
		t.Cleanup(server.Shutdown)
	}
	if e.has(`(?i)kinesis`) {
		target, err := url.Parse(kinesalite.Start(t).URL)
		testenv.Must(t, err)
		listener, err := net.Listen("tcp", testsAddress+":443")
		testenv.Must(t, err)
		proxy := &http.Server{Handler: httputil.NewSingleHostReverseProxy(target)}
		secured := tls.NewListener(listener, secure(kinesisHost))
		go func() { _ = proxy.Serve(secured) }()
		t.Cleanup(func() { _ = errors.Join(proxy.Close(), listener.Close()) })
	}
}

// exampleKinds are those that examples make, by API version.
var exampleKinds = map[string][]string{
	"kubeless.io/v1beta1":          {"Function", "HTTPTrigger", "CronJobTrigger", "KafkaTrigger", "NATSTrigger", "KinesisTrigger"},
	"serving.knative.dev/v1":       {"Service"},
	"serving.knative.dev/v1beta1":  {"DomainMapping"},
	"eventing.knative.dev/v1":      {"Broker", "Trigger"},
	"sources.knative.dev/v1":       {"PingSource"},
	"rbac.authorization.k8s.io/v1": {"RoleBinding"},
	"v1":                           {"ConfigMap", "Secret", "ServiceAccount"},
}

func (w *world) objects(t *testing.T) map[string]unstructured.Unstructured {
	all := map[string]unstructured.Unstructured{}
	for version, kinds := range exampleKinds {
		for _, kind := range kinds {
			var list unstructured.UnstructuredList
			list.SetGroupVersionKind(schema.FromAPIVersionAndKind(version, kind+"List"))
			testenv.Must(t, w.server.client.List(t.Context(), &list))
			for _, obj := range list.Items {
				all[kind+" "+obj.GetNamespace()+"/"+obj.GetName()] = obj
			}
		}
	}
	return all
}

// unready tells of an object of Rouse's kinds that is not Ready.
func unready(objects map[string]unstructured.Unstructured) error {
	for name, obj := range objects {
		if group := obj.GroupVersionKind().Group; group == "" || strings.HasSuffix(group, ".k8s.io") {
			continue
		}
		var status servingv1.Status
		fields, _, _ := unstructured.NestedMap(obj.Object, "status")
		err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &status)
		if ready := status.Condition(servingv1.ConditionReady); err != nil || ready.Status != "True" || status.ObservedGeneration != obj.GetGeneration() {
			return errors.Join(err, fmt.Errorf("%s is not ready: %+v", name, ready))
		}
	}
	return nil
}

// keepUnchanged returns the names of the functions and services that given.sh has made and the next example may have too.
func (w *world) keepUnchanged(t *testing.T, left map[string]unstructured.Unstructured) (kept []string) {
	changed := func(obj unstructured.Unstructured) bool {
		byKubectl := func(entry metav1.ManagedFieldsEntry) bool { return strings.HasPrefix(entry.Manager, "kubectl") }
		return obj.GetGeneration() > 1 || slices.ContainsFunc(obj.GetManagedFields(), byKubectl)
	}
	marks, _ := filepath.Glob(w.dir + "/kept/*")
	for _, mark := range marks {
		service, function := "Service default/"+filepath.Base(mark), "Function default/"+filepath.Base(mark)
		if _, exists := left[service]; exists && !changed(left[service]) && !changed(left[function]) {
			kept = append(kept, service, function)
		} else {
			testenv.Must(t, os.Remove(mark))
		}
	}
	return kept
}

// reset removes what an example has left, and puts the settings back.
func (w *world) reset(t *testing.T, left map[string]unstructured.Unstructured) {
	api, ctx, kept := w.server.client, t.Context(), w.keepUnchanged(t, left)
	var deleted []unstructured.Unstructured
	for name, obj := range left {
		switch original, isOld := w.original[name]; {
		case slices.Contains(kept, name):
		case isOld && !reflect.DeepEqual(obj.Object["data"], original.Object["data"]):
			original.SetResourceVersion("")
			testenv.Must(t, api.Update(ctx, &original))
		case !isOld && (obj.GetKind() != "Service" || len(obj.GetOwnerReferences()) == 0): // a Function takes its Service along
			policy := metav1.DeletePropagationBackground
			if obj.GetKind() == "Service" || obj.GetKind() == "Function" { // a new one must meet no revision of the old
				policy = metav1.DeletePropagationForeground
			}
			testenv.Must(t, client.IgnoreNotFound(api.Delete(ctx, &obj, client.PropagationPolicy(policy))))
			deleted = append(deleted, obj)
		}
	}
	for _, obj := range deleted {
		testenv.Eventually(t, func() error {
			live := obj.DeepCopy()
			if err := api.Get(ctx, client.ObjectKeyFromObject(live), live); apierrors.IsNotFound(err) || live.GetUID() != obj.GetUID() {
				return nil
			}
			return fmt.Errorf("%s %s is still there", obj.GetKind(), obj.GetName())
		})
	}
}
