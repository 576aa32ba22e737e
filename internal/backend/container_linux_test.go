package backend_test

import (
	"bytes"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"testing"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/backend/container"
	"rouse.dev/rouse/internal/backend/container/network"
	"rouse.dev/rouse/internal/image"
	"rouse.dev/rouse/internal/image/pack"
	"rouse.dev/rouse/internal/testenv"
	"rouse.dev/rouse/internal/testenv/isolate"
)

const openPort = 5432

func runTests(m *testing.M) int {
	if isolate.Inside() {
		if err := isolate.RaiseLoopback(); err != nil {
			log.Fatal(err)
		}
	} else if os.Geteuid() == 0 {
		status, err := isolate.Rerun()
		if err != nil {
			log.Fatal(err)
		}
		return status
	}
	return m.Run()
}

// oneService answers with the host that it was asked for.
type oneService struct{}

func (oneService) Has(host string) bool { return host == "pay.shop.svc.cluster.local" }

func (oneService) Server(_, _ string) *http.Server {
	return &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Host) })}
}

func openContainers(r *rig) (runner, error) { return openWith(r, container.Options{}) }

func openWith(r *rig, options container.Options) (runner, error) {
	testenv.Root(r)
	testenv.Tool(r, "runc")
	options.Options, options.DataDir, options.Internal = r.options, r.data, oneService{}
	options.Network.ID, options.Network.HostPorts = fmt.Sprintf("%04x", os.Getpid()&0xffff), []uint16{openPort}
	options.Network.Subnet = netip.MustParsePrefix("10.231.0.0/24")
	return container.Open(options)
}

func TestAContainerSeesTheToolchainAndNoMoreOfTheHost(t *testing.T) {
	r := newRig(t, openContainers)
	i := r.start(function(""))
	r.equal("the user", i.ask("user", ""), "1000")
	r.equal("beside the toolchain", strings.ReplaceAll(i.ask("list", r.host+"/*"), r.host, ""), "/alternative /bin /lib /lib-1")
	r.equal("beside the program", i.ask("list", r.host+"/bin/*"), r.host+"/bin/"+toolName)
	for _, path := range []string{r.data, "/etc/shadow", "/etc/ssl/private", "/home/*", "/var/*", "/usr/bin/ls", "/usr/include"} {
		r.equal(path, i.ask("list", path), "")
	}
	r.equal("the accounts", i.ask("read", "/etc/passwd"), "root:x:0:0::/tmp:/bin/sh\nfunction:x:1000:1000::/tmp:/bin/sh\n")
	r.contains(i.ask("write", r.host+"/lib/new"), "read-only file system")

	// These are linked dynamically, so the loader and the libraries are there too.
	shell := function("")
	shell.Spec.Containers[0].Command = []string{"/usr/bin/env", "/bin/sh", "-c", "exec tool serve"}
	r.start(shell).until(backend.Ready)
}

func TestEachContainerHasItsOwnCopyOfTheCode(t *testing.T) {
	r := newRig(t, openContainers)
	r.equal("a write", r.start(function("")).ask("write", "/kubeless/new"), "written")
	r.equal("another instance", r.start(function("")).ask("list", "/kubeless/*"), "/kubeless/code")
}

func TestARuntimesImageBuildsAndRunsCode(t *testing.T) {
	var pinned string
	r := newRig(t, func(r *rig) (runner, error) {
		var archive bytes.Buffer
		images, err := image.Open(r.data + "/images")
		r.must(errors.Join(err, pack.Binary(&archive, "dev.local/runtime", r.host+"/bin/"+toolName, pack.Options{Path: "/bin/" + toolName})))
		loaded, err := images.Load(t.Context(), &archive, "")
		r.must(err)
		pinned = loaded[0].Ref
		return openWith(r, container.Options{Images: images})
	})
	revision := function("")
	revision.Status.ContainerStatuses[0].ImageDigest = pinned
	build := revision.DeepCopy()
	build.Annotations = nil
	w, err := r.Workshop(t.Context(), build, r, r.data+"/artifact/kubeless", t.TempDir())
	r.must(err)
	t.Cleanup(w.Close)
	r.equal("the images to keep", fmt.Sprint(r.runner.(*container.Backend).WorkshopImages()), "["+pinned+"]")
	r.must(w.Run(t.Context(), []string{toolName, "write", "built"}, nil, t.Output()))

	i := r.start(revision)
	r.equal("the built code", i.ask("read", "/kubeless/built"), "new")
	r.equal("HOME", i.ask("write", "$HOME/file"), "written")
	r.equal("the host's toolchain", i.ask("list", r.host), "")
}

func TestAToolchainCannotBringWhatIsPrivate(t *testing.T) {
	for mount, want := range map[string]string{
		"/": "the machine's own folder /", "/etc": "the machine's own folder /etc", "$HOST/..": "Rouse's data folder",
		"$DATA/artifact": "Rouse's data folder", "$HOST/link": "the home folder",
	} {
		t.Run(mount, func(t *testing.T) {
			r := newRig(t, openContainers, "mount "+mount)
			t.Setenv("HOME", t.TempDir())
			r.must(os.Symlink(os.Getenv("HOME"), r.host+"/link"))
			r.contains(r.start(function("")).until(backend.Failed).Message, "would expose "+want)
		})
	}
}

func TestEveryPortOfAServiceLeadsToTheGateway(t *testing.T) {
	r := newRig(t, openContainers)
	i := r.start(function(""))
	for _, host := range []string{"pay", "pay.shop.svc.cluster.local:8080", "pay.shop:1", "pay:40000", "pay:65535"} {
		r.equal("the service", i.ask("get", "http://"+host+"/user"), host)
	}
	r.equal("the program's own port", i.ask("get", "http://localhost:8080/user"), "1000")
}

func TestAWorkshopHasAnInstancesNetwork(t *testing.T) {
	r := newRig(t, openContainers)
	listener, err := net.Listen("tcp", fmt.Sprintf("127.0.0.1:%d", openPort))
	r.must(err)
	handler := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "host") })
	open, closed := &httptest.Server{Listener: listener, Config: &http.Server{Handler: handler}}, httptest.NewServer(handler)
	open.Start()
	defer open.Close()
	defer closed.Close()

	w := r.openWorkshop(t.Context(), "")
	for url, want := range map[string]string{
		fmt.Sprintf("http://%s:%d", network.HostName, openPort): "host", "http://pay:8080": "pay:8080", "http://absent.shop.svc.cluster.local": "no such host",
		closed.URL: "refused", strings.Replace(closed.URL, "127.0.0.1", network.HostName, 1): "refused",
	} {
		answer, err := get(clientOf(w.DialContext), url)
		r.contains(fmt.Sprint(answer, err), want)
		r.contains(r.sh(w, "tool get "+url), want)
	}
}

func TestAWorkshopsUserGetsTheCodeAndNothingThatItLinksTo(t *testing.T) {
	r := newRig(t, openContainers)
	w := r.openWorkshop(t.Context(), "")
	r.must(os.Symlink(r.host+"/private", r.data+"/code/file"))
	r.must(os.Symlink(r.host, r.data+"/code/folder"))
	r.equal("the step", r.sh(w, "id -u; pwd; test -e file || echo hidden"), "1000\n/kubeless\nhidden\n")
	for _, path := range []string{r.host, r.host + "/private"} {
		if info, err := os.Stat(path); err != nil || info.Sys().(*syscall.Stat_t).Uid != 0 {
			t.Errorf("%s is no longer root's: %v", path, err)
		}
	}
}
