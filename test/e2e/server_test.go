//go:build linux

package e2e

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	kubernetes "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/api/serving/v1beta1"
	sourcesv1 "rouse.dev/rouse/api/sources/v1"
	"rouse.dev/rouse/internal/testenv"
)

// hostPort is the one port of the host that every server lets its instances reach.
const hostPort = "5432"

// A server is one `rouse up`, on addresses that no other has, or else the cluster.
type server struct {
	dir     string
	address string // on loopback, for all of its ports
	args    []string
	env     []string // from the next start
	cmd     *exec.Cmd
	client  client.Client
	config  string // the kubeconfig, unless it is the data folder's
}

var servers atomic.Int32

func newServer(dir string, args ...string) *server {
	n := servers.Add(1)
	s := &server{dir: dir, address: fmt.Sprintf("127.0.%d.1", n)}
	s.args = append([]string{
		"up", "--data", s.data(), "--subnet", fmt.Sprintf("10.231.%d.0/24", n), "--host-port", hostPort,
		"--http", s.gateway(), "--https", s.address + ":8443", "--api", s.address + ":6443", "--admin", s.address + ":8081",
	}, args...)
	return s
}

func (s *server) data() string       { return filepath.Join(s.dir, "data") }
func (s *server) kubeconfig() string { return cmp.Or(s.config, filepath.Join(s.data(), "kubeconfig")) }
func (s *server) gateway() string    { return s.address + ":8080" }

func (s *server) log() string {
	text, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	return string(text)
}

var readyLine = regexp.MustCompile(`\bready\b`)

func (s *server) start() error {
	log, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	s.cmd = exec.Command(built("rouse"), s.args...)
	s.cmd.Stderr = log
	s.cmd.Env = append(append(os.Environ(), "DOCKER_CONFIG="+s.dir), s.env...)
	s.cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	stdout, err := s.cmd.StdoutPipe()
	if err = errors.Join(err, s.cmd.Start()); err != nil {
		return err
	}
	if line, _ := bufio.NewReader(stdout).ReadString('\n'); !readyLine.MatchString(line) {
		return fmt.Errorf("the server did not start (%w): %s", s.cmd.Wait(), s.log())
	}
	return s.connect()
}

func (s *server) connect() error {
	config, err := clientcmd.BuildConfigFromFlags("", s.kubeconfig())
	scheme := runtime.NewScheme()
	if err = errors.Join(err, kubernetes.AddToScheme(scheme), servingv1.AddToScheme(scheme), v1beta1.AddToScheme(scheme), functions.AddToScheme(scheme),
		eventingv1.AddToScheme(scheme), sourcesv1.AddToScheme(scheme)); err != nil {
		return err
	}
	config.QPS = -1
	s.client, err = client.New(config, client.Options{Scheme: scheme})
	return err
}

func (s *server) startWithApp() error {
	if err := s.start(); err != nil {
		return err
	}
	if output, err := exec.Command(built("rouse"), "--kubeconfig", s.kubeconfig(), "image", "load", built("app.tar")).CombinedOutput(); err != nil {
		return fmt.Errorf("loading the image: %w: %s", err, output)
	}
	return nil
}

func (s *server) stop() error {
	if s.cmd == nil || s.cmd.ProcessState != nil {
		return nil
	}
	return errors.Join(s.cmd.Process.Signal(syscall.SIGTERM), s.cmd.Wait())
}

var complaint = regexp.MustCompile(`(?m)^.*(level=ERROR|panic|DATA RACE).*$`)

// finish stops the server, and objects to whatever it has logged as an error.
func (s *server) finish() error {
	err := s.stop()
	if line := complaint.FindString(s.log()); line != "" {
		err = errors.Join(err, errors.New("the server logged "+line))
	}
	return err
}

func needContainers(t *testing.T) {
	t.Helper()
	testenv.Root(t)
	testenv.Tool(t, "runc")
}

// ownServer is for a test that stops its server, or changes its settings.
func ownServer(t *testing.T, args ...string) *user {
	t.Helper()
	needContainers(t)
	return launch(t, newServer(t.TempDir(), args...))
}

func launch(t *testing.T, s *server) *user {
	t.Helper()
	t.Cleanup(func() {
		if err := s.finish(); err != nil || t.Failed() {
			t.Errorf("stopping: %v; the server's log:\n%s", err, s.log())
		}
	})
	if err := s.startWithApp(); err != nil {
		t.Fatal(err)
	}
	return &user{t, s, "default"}
}

var (
	shared      *server
	startShared = sync.OnceValue(func() error {
		shared = newServer(built("shared"))
		if err := os.Mkdir(shared.dir, 0o700); err != nil {
			return err
		}
		return shared.startWithApp()
	})
)
