package contract_test

import (
	"archive/tar"
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/fstest"
	"time"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/build"
	"rouse.dev/rouse/internal/build/language"
	"rouse.dev/rouse/internal/build/toolchain"
	"rouse.dev/rouse/internal/testenv"
)

// The tests of one run share the builder's caches, as the functions of a namespace do.
var (
	store  *build.Store
	finder = toolchain.NewFinder(language.Builtin)
)

func TestMain(m *testing.M) {
	dir, err := os.MkdirTemp("", "rouse-contract")
	if err == nil {
		store, err = build.Open(dir)
	}
	if err != nil {
		log.Fatal(err)
	}
	code := m.Run()
	_ = store.Collect(nil, time.Now().Add(time.Hour)) // it can remove read-only caches
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

// A function is what a user deploys.
type function struct {
	Runtime, Handler string
	// Files maps paths to contents. One file alone is deployed as a single source, and more as an
	// archive with +deps. Dir is a folder under testdata, deployed as an archive with Files over it.
	Files map[string]string
	Dir   string
	Deps  string
	Env   []string
	// Namespace, if not empty, keeps the caches of other tests away.
	Namespace string
}

// An instance is a function's running server.
type instance struct {
	URL string
	// Dir is the built code.
	Dir         string
	Warnings    []string
	BuildOutput string

	log     lockedBuffer
	command *exec.Cmd
	exited  chan struct{}
	err     error
}

// Log returns what the server has printed.
func (i *instance) Log() string { return i.log.String() }

// Stop sends SIGTERM, and returns how the server ended, or that it has not.
func (i *instance) Stop() error {
	_ = i.command.Process.Signal(syscall.SIGTERM)
	select {
	case <-i.exited:
		return i.err
	case <-time.After(answerPatience):
		return fmt.Errorf("the server or a child of it still runs %v after SIGTERM", answerPatience)
	}
}

// deploy builds a function, and returns once its server listens.
func deploy(t *testing.T, f function) *instance {
	t.Helper()
	i, err := launch(t, f)
	if err != nil {
		t.Fatal(err)
	}
	return i
}

// refused returns the message of a build or a start that must fail.
func refused(t *testing.T, f function) string {
	t.Helper()
	_, err := launch(t, f)
	if err == nil {
		t.Fatal("the function was built and started")
	}
	return err.Error()
}

func launch(t *testing.T, f function) (*instance, error) {
	t.Helper()
	tools, err := finder.Find(t.Context(), toolchain.Registry+f.Runtime)
	if err != nil {
		testenv.Lacks(t, err.Error()+"; `make test` fetches it")
	}
	request := &build.Request{
		Namespace: "default", Runtime: language.Builtin()[f.Runtime], Toolchain: "host@" + tools.Digest(), Version: tools.Version,
		Source: f.source(t), Deps: f.Deps, OwnDeps: true,
	}
	if f.Namespace != "" {
		request.Namespace = f.Namespace
	}
	request.Module, request.Function, _ = strings.Cut(f.Handler, ".")
	var output bytes.Buffer
	artifact, err := store.Build(t.Context(), request, func(_ context.Context, code, cache string) (backend.Workshop, error) {
		return &bench{dir: code, env: append(environment(t, tools.Build, f.Env, code), "ROUSE_CACHE="+cache)}, nil
	}, &output)
	if err != nil {
		return nil, err
	}
	root, err := store.Root(request.Namespace, artifact.Name)
	if err != nil {
		t.Fatal(err)
	}
	i := &instance{Dir: root + build.Mount, Warnings: artifact.Warnings, BuildOutput: output.String(), exited: make(chan struct{})}
	port := freePort(t)
	env := append(environment(t, tools.Run, f.Env, i.Dir), "PORT="+port, "FUNC_PORT="+port, "MOD_NAME="+request.Module,
		"FUNC_HANDLER="+request.Function, "FUNC_RUNTIME="+f.Runtime)
	return i, i.start(t, artifact.Command, append([]string{"FUNC_TIMEOUT=180", "FUNC_MEMORY_LIMIT=0"}, env...), "127.0.0.1:"+port)
}

func (i *instance) start(t *testing.T, args, env []string, address string) (err error) {
	t.Helper()
	i.URL, i.command = "http://"+address, command(context.Background(), i.Dir, args, env, &i.log)
	if err := i.command.Start(); err != nil {
		t.Fatal(err)
	}
	go func() {
		defer close(i.exited)
		i.err = i.command.Wait()
	}()
	t.Cleanup(func() {
		_ = syscall.Kill(-i.command.Process.Pid, syscall.SIGKILL)
		if <-i.exited; t.Failed() {
			t.Logf("the server's log:\n%s", i.Log())
		}
	})
	testenv.Eventually(t, func() error {
		select {
		case <-i.exited:
			err = fmt.Errorf("the server ended (%w):\n%s", i.err, i.Log())
			return nil
		default:
		}
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	})
	return err
}

func (f function) source(t *testing.T) build.Source {
	t.Helper()
	files := fstest.MapFS{}
	if f.Dir != "" {
		dir := os.DirFS(filepath.Join("testdata", f.Dir))
		must(t, fs.WalkDir(dir, ".", func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				files[path] = &fstest.MapFile{Mode: 0o755}
				files[path].Data, err = fs.ReadFile(dir, path)
			}
			return err
		}))
	}
	for path, content := range f.Files {
		if len(f.Files) == 1 && f.Dir == "" {
			return build.Source{Inline: []byte(content)}
		}
		files[path] = &fstest.MapFile{Data: []byte(content), Mode: 0o644}
	}
	var archive bytes.Buffer
	writer := tar.NewWriter(&archive)
	must(t, writer.AddFS(files))
	must(t, writer.Close())
	return build.Source{Inline: archive.Bytes(), Archive: build.Tar}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func environment(t *testing.T, needs toolchain.Needs, own []string, code string) []string {
	home := t.TempDir()
	path := "PATH=" + strings.Join(append(needs.Path(), "/usr/bin", "/bin"), ":")
	return slices.Concat([]string{path}, needs.Env, own, []string{"HOME=" + home, "TMPDIR=" + home, "KUBELESS_INSTALL_VOLUME=" + code})
}

// command goes through env, which looks on the command's PATH and not on the test's.
func command(ctx context.Context, dir string, args, env []string, output io.Writer) *exec.Cmd {
	c := exec.CommandContext(ctx, "/usr/bin/env", args...)
	c.Dir, c.Env, c.Stdout, c.Stderr = dir, env, output, output
	// On a busy machine, a server's children may hold its output for seconds after it has ended.
	c.SysProcAttr, c.WaitDelay = &syscall.SysProcAttr{Setpgid: true}, answerPatience
	return c
}

// A bench is a workshop with no isolation, and without the backends' imports, which take long to build.
type bench struct {
	net.Dialer
	dir string
	env []string
}

func (b *bench) Run(ctx context.Context, args, env []string, output io.Writer) error {
	return command(ctx, b.dir, args, slices.Concat(b.env, env), output).Run()
}

func (*bench) Close() {}

// freePort leaves the port in TIME_WAIT, where the kernel gives it to nobody who asks for any port.
func freePort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer func() { _ = listener.Close() }()
	client, err := net.Dial("tcp", listener.Addr().String())
	must(t, err)
	defer func() { _ = client.Close() }()
	server, err := listener.Accept()
	must(t, err)
	must(t, server.Close())
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

type lockedBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
