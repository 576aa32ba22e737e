package build

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/build/language"
)

// toy is a runtime as an operator would add it. Its scripts say that they have run.
const toy = `
image: example.com/toy
suffix: .toy
dependencyFile: needs.txt
localPaths: '(?m)^local (\S+)'
installed: [.rouse/libs]
run: [toy]
files:
  find.sh: echo version 4.2
  defaults.sh: echo RAN-DEFAULTS; test "$1" = fine
  install.sh: echo RAN-INSTALL; mkdir .rouse/libs; cp needs.txt .rouse/libs; test ! -e hook || . ./hook
  compile.sh: |
    echo RAN-COMPILE
    ! grep -Hn error ./*.toy
`

type rig struct {
	*testing.T
	store    *Store
	runtimes language.Table
}

func newRig(t *testing.T) *rig {
	store, err := Open(t.TempDir())
	runtimes, tableErr := language.Extend(map[string]string{"toy": toy, "toy1": "{like: toy, defaults: [absent]}"})
	if err := errors.Join(err, tableErr); err != nil {
		t.Fatal(err)
	}
	return &rig{t, store, runtimes}
}

func (r *rig) request(source Source, changes ...func(*Request)) *Request {
	request := &Request{Namespace: "default", Runtime: r.runtimes["toy"], Toolchain: "toy@sha256:1", Module: "hello", Function: "main", Source: source, OwnDeps: true}
	for _, change := range changes {
		change(request)
	}
	return request
}

type shop struct {
	net.Dialer
	dir string
}

func (s *shop) Run(ctx context.Context, args, env []string, output io.Writer) error {
	command := exec.CommandContext(ctx, args[0], args[1:]...)
	command.Dir, command.Env, command.Stdout, command.Stderr = s.dir, append(env, "PATH="+os.Getenv("PATH")), output, output
	return command.Run()
}

func (*shop) Close() {}

func (r *rig) try(request *Request) (*Artifact, string, error) {
	var output bytes.Buffer
	artifact, err := r.store.Build(r.Context(), request, func(_ context.Context, code, _ string) (backend.Workshop, error) { return &shop{dir: code}, nil }, &output)
	return artifact, output.String(), err
}

// build checks which steps ran.
func (r *rig) build(request *Request, steps ...string) *Artifact {
	r.Helper()
	artifact, output, err := r.try(request)
	if err != nil {
		r.Fatal(err)
	}
	for _, step := range []string{"DEFAULTS", "INSTALL", "COMPILE"} {
		if strings.Contains(output, "RAN-"+step) != slices.Contains(steps, step) {
			r.Errorf("want the steps %v, got:\n%s", steps, output)
		}
	}
	return artifact
}

func (r *rig) fails(request *Request, want string) {
	r.Helper()
	if _, _, err := r.try(request); err == nil || !strings.Contains(err.Error(), want) {
		r.Errorf("got %v, want %q", err, want)
	}
}

func (r *rig) file(artifact *Artifact, name string) string {
	root, _ := r.store.Root("default", artifact.Name)
	content, _ := os.ReadFile(filepath.Join(root, codeDir, name))
	return string(content)
}

func text(content string) Source { return Source{Inline: []byte(content)} }

func archive(pairs ...string) Source {
	files := fstest.MapFS{}
	for pair := range slices.Chunk(pairs, 2) {
		files[pair[0]] = &fstest.MapFile{Data: []byte(pair[1])}
	}
	var packed bytes.Buffer
	w := tar.NewWriter(&packed)
	_, _ = w.AddFS(files), w.Close()
	return Source{Inline: packed.Bytes(), Archive: Tar}
}

func deps(content string) func(*Request) { return func(r *Request) { r.Deps = content } }

func TestOnlyWhatHasChangedIsDoneAgain(t *testing.T) {
	r := newRig(t)
	first := r.build(r.request(text("one"), deps("\ufeffa")), "INSTALL", "COMPILE")
	if r.file(first, "hello.toy") != "one" || first.Version != "4.2" || r.store.Find(r.request(text("one"), deps("\ufeffa"))).Name != first.Name {
		t.Errorf("the artifact is %+v", first)
	}
	r.build(r.request(text("one"), deps("\ufeffa")))
	if second := r.build(r.request(text("two"), deps("a")), "COMPILE"); r.file(second, ".rouse/libs/needs.txt") != "a" {
		t.Error("the second build lacks the dependencies")
	}
	r.build(r.request(text("two"), deps("b")), "INSTALL", "COMPILE")
	r.build(r.request(text("two"), deps("b"), func(r *Request) { r.Toolchain = "toy@sha256:2" }), "INSTALL", "COMPILE")
	r.build(r.request(text("two"), deps("b"), func(r *Request) { r.Namespace = "other" }), "INSTALL", "COMPILE")
}

func TestLocalPackagesArePartOfAnInstall(t *testing.T) {
	r := newRig(t)
	source := func(code, library string) *Request {
		return r.request(archive("hello.toy", code, "needs.txt", "local more.txt", "more.txt", "local libs/*.pkg", "libs/a.pkg", library))
	}
	r.build(source("one", "a"), "INSTALL", "COMPILE")
	r.build(source("two", "a"), "COMPILE")
	r.build(source("two", "b"), "INSTALL", "COMPILE")
	r.build(r.request(archive("hello.toy", "", "needs.txt", "a"), func(r *Request) { r.OwnDeps = false }), "COMPILE")
}

func TestDefaultsThatCannotBeHadAreAWarningAndNotAskedForAgain(t *testing.T) {
	r := newRig(t)
	versioned := func(request *Request) { request.Runtime = r.runtimes["toy1"] }
	r.build(r.request(text("one"), versioned), "DEFAULTS", "COMPILE")
	if warnings := r.build(r.request(text("two"), versioned), "COMPILE").Warnings; len(warnings) != 1 {
		t.Errorf("warnings: %q", warnings)
	}
}

func TestDefaultsThatCameLateAreKept(t *testing.T) {
	r := newRig(t)
	online := filepath.Join(t.TempDir(), "online")
	r.extend("{like: toy, defaults: [" + online + "], files: {defaults.sh: 'echo RAN-DEFAULTS; test -e $1'}}")
	// age makes every install look as if it had been made long ago.
	age := func() {
		records, _ := filepath.Glob(filepath.Join(r.store.path("default", installs, "*"), installFile))
		for _, path := range records {
			text, _ := os.ReadFile(path)
			_ = os.WriteFile(path, regexp.MustCompile(`"made":"\d+`).ReplaceAll(text, []byte(`"made":"2000`)), 0o600)
		}
	}
	failed := r.build(r.request(text("one")), "DEFAULTS", "COMPILE")
	age()
	_ = os.WriteFile(online, nil, 0o600)
	mended := r.build(r.request(text("two")), "DEFAULTS", "COMPILE")
	age()
	if later := r.build(r.request(text("three")), "COMPILE"); len(later.Warnings) > 0 || mended.Installs[0] != r.request(Source{}).digest(failed.Installs[0], "retried") {
		t.Errorf("the artifacts are %+v and %+v", mended, later)
	}
}

// extend changes the runtime of later requests.
func (r *rig) extend(row string) {
	table, err := language.Extend(map[string]string{"toy": toy, "changed": row})
	if err != nil {
		r.Fatal(err)
	}
	r.runtimes = language.Table{"toy": table["changed"]}
}

func TestOnlyTheFilesThatAnInstallUsesRepeatIt(t *testing.T) {
	r := newRig(t)
	build := func(server, helper string, steps ...string) {
		r.extend("{like: toy, files: {install.sh: sh .rouse/helper.sh, helper.sh: echo RAN-INSTALL " + helper + ", server: " + server + "}}")
		r.build(r.request(text("one"), deps("a")), steps...)
	}
	build("old", "old", "INSTALL", "COMPILE")
	build("new", "old", "COMPILE")
	build("new", "new", "INSTALL", "COMPILE")
}

func TestAnInstallThatMayWriteAnywhereIsNotReused(t *testing.T) {
	r := newRig(t)
	source := archive("hello.toy", "", "needs.txt", "local .", "hook", "echo made >generated")
	r.build(r.request(source), "INSTALL", "COMPILE")
	if other := r.build(r.request(source, func(r *Request) { r.Function = "other" }), "INSTALL", "COMPILE"); r.file(other, "generated") != "made\n" {
		t.Error("what the install wrote is missing")
	}
}

func TestASilentFailureIsTheSources(t *testing.T) {
	r := newRig(t)
	r.extend("{like: toy, files: {compile.sh: exit 3}}")
	if _, _, err := r.try(r.request(text("one"))); !errors.As(err, new(*ToolError)) || !strings.HasSuffix(err.Error(), "3)") {
		t.Errorf("got %#v", err)
	}
}

func TestAFailureQuotesTheTool(t *testing.T) {
	r := newRig(t)
	r.fails(r.request(text("fine\nerror")), "hello.toy:2:error")
	r.fails(r.request(Source{Inline: []byte("one"), Checksum: Checksum([]byte("two"))}), "checksum is "+Checksum([]byte("one")))
	r.fails(r.request(Source{Checksum: Checksum(nil)}), "is not on this server")
	r.fails(r.request(Source{Inline: []byte("text"), Archive: Zip}), "not a zip archive")
	_, _, err := r.try(r.request(text("first error\n" + strings.Repeat("error\n", 100_000) + "last error")))
	if message := err.Error(); len(message) > 5000 || !strings.Contains(message, "first error") || !strings.Contains(message, "last error") {
		t.Errorf("a long failure is quoted as %.5000s", message)
	}
	if left, _ := os.ReadDir(filepath.Join(r.store.dir, scratch)); len(left) > 0 {
		t.Errorf("left behind: %v", left)
	}
}

func TestALinkLeftByAnInstallIsNotFollowed(t *testing.T) {
	r := newRig(t)
	outside := t.TempDir()
	r.fails(r.request(archive("needs.txt", "a", "hook", "rm -r .rouse; ln -s "+outside+" .rouse")), ".rouse must be a folder")
}

func TestAProcfileStartsAWholeProgram(t *testing.T) {
	r := newRig(t)
	whole := func(r *Request) { r.Module, r.Function = "", "" }
	artifact := r.build(r.request(archive("Procfile", "\ufeff# web: no\r\nweb:  serve $PORT\r\n"), whole), "COMPILE")
	if want := []string{"sh", "-c", "exec serve $PORT"}; !slices.Equal(artifact.Command, want) {
		t.Errorf("the command is %q", artifact.Command)
	}
	r.fails(r.request(archive("Procfile", "worker: toil"), whole), `no line "web`)
}

func TestAURLIsFetchedOnceAndChecked(t *testing.T) {
	r := newRig(t)
	var fetches atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		switch req.URL.Path {
		case "/moved":
			http.Redirect(w, req, "/source", http.StatusFound)
		case "/source":
			fetches.Add(1)
			_, _ = io.WriteString(w, "remote")
		case "/cut":
			w.Header().Set("Content-Length", "10")
		case "/huge":
			w.Header().Set("Content-Length", "999999999999")
		default:
			http.NotFound(w, req)
		}
	}))
	defer server.Close()
	source := Source{URL: server.URL + "/moved", Checksum: Checksum([]byte("remote"))}
	r.build(r.request(source), "COMPILE")
	if artifact := r.build(r.request(source, deps("a")), "INSTALL", "COMPILE"); r.file(artifact, "hello.toy") != "remote" || fetches.Load() != 1 {
		t.Errorf("%d fetches", fetches.Load())
	}
	r.fails(r.request(Source{URL: source.URL, Checksum: Checksum(nil)}), "checksum is "+source.Checksum)
	r.fails(r.request(Source{URL: server.URL + "/huge"}), "larger than 256 MiB")
	if _, _, err := r.try(r.request(Source{URL: server.URL + "/cut"})); !errors.As(err, new(PlaceError)) {
		t.Errorf("a download that is cut short would not be tried again soon: %v", err)
	}
	if _, output, err := r.try(r.request(Source{URL: server.URL + "/absent?token=secret"})); !strings.Contains(err.Error(), "404") || strings.Contains(output+err.Error(), "secret") {
		t.Errorf("%v\n%s", err, output)
	}
}

func TestCollectKeepsWhatIsNamedOrNew(t *testing.T) {
	r := newRig(t)
	kept, dropped := r.build(r.request(text("one"), deps("a")), "INSTALL", "COMPILE"), r.build(r.request(text("two"), deps("b")), "INSTALL", "COMPILE")
	upload, err := r.store.PutSource("default", "", strings.NewReader("upload"))
	inUse := map[string]*InUse{"default": {Artifacts: []string{kept.Name}, Functions: []string{"hello"}}}
	if err := errors.Join(err, r.store.Collect(inUse, time.Now())); err != nil || r.file(dropped, "hello.toy") != "two" || !r.store.HasSource("default", upload) {
		t.Fatalf("what is new has gone: %v", err)
	}
	if err := r.store.Collect(inUse, time.Now().Add(2*Grace)); err != nil || r.file(kept, "hello.toy") != "one" || r.file(dropped, "hello.toy") != "" || r.store.HasSource("default", upload) {
		t.Fatalf("the wrong entries are left: %v", err)
	}
	r.build(r.request(text("three"), deps("a")), "COMPILE")
	r.build(r.request(text("three"), deps("b")), "INSTALL", "COMPILE")
}

func TestAHoldKeepsWhatABackupCopies(t *testing.T) {
	r := newRig(t)
	unused := r.build(r.request(text("one")), "COMPILE")
	release := r.store.Hold()
	if err := r.store.Collect(nil, time.Now().Add(2*Grace)); err != nil || r.file(unused, "hello.toy") != "one" {
		t.Fatalf("it has gone during the hold: %v", err)
	}
	release()
	if err := r.store.Collect(nil, time.Now().Add(2*Grace)); err != nil || r.file(unused, "hello.toy") != "" {
		t.Errorf("it stays afterwards: %v", err)
	}
}

func TestCodeOutlastsItsLastRevision(t *testing.T) {
	r := newRig(t)
	artifact := r.build(r.request(text("one")), "COMPILE")
	err := os.Chtimes(r.store.path("default", artifacts, artifact.Name), time.Time{}, time.Now().Add(-time.Hour))
	named := map[string]*InUse{"default": {Artifacts: []string{artifact.Name}}}
	if err := errors.Join(err, r.store.Collect(named, time.Now()), r.store.Collect(nil, time.Now())); err != nil || r.file(artifact, "hello.toy") != "one" {
		t.Errorf("it went at once: %v", err)
	}
}

func TestBuildsOfOneSourceMayMeet(t *testing.T) {
	r := newRig(t)
	var builds sync.WaitGroup
	for range 6 {
		builds.Go(func() {
			if artifact, _, err := r.try(r.request(text("one"), deps("a"))); err != nil || r.file(artifact, ".rouse/libs/needs.txt") != "a" {
				t.Error(err)
			}
		})
	}
	builds.Wait()
}

func TestOutputIsFollowedFromItsStartToItsEnd(t *testing.T) {
	r := newRig(t)
	output, err := r.store.NewOutput("default", "hello")
	if err != nil {
		t.Fatal(err)
	}
	_, _ = io.WriteString(output, "before ")
	var followed bytes.Buffer
	err = r.store.Follow(r.Context(), "default", "hello", &followed, sync.OnceFunc(func() {
		_, _ = io.WriteString(output, "after")
		_ = output.Close()
	}))
	if err != nil || followed.String() != "before after" {
		t.Errorf("%q, %v", &followed, err)
	}
	if err := r.store.Follow(r.Context(), "default", "../outputs/hello", io.Discard, nil); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("a path as a name: %v", err)
	}
}
