package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/build"
	"rouse.dev/rouse/internal/store"
	"rouse.dev/rouse/internal/testenv"
)

// fetcher returns the init container of an instance, as a process.
func (r *rig) fetcher(namespace, artifact, dir string) *exec.Cmd {
	revision := &servingv1.Revision{}
	revision.Namespace, revision.Annotations = namespace, map[string]string{functions.ArtifactAnnotation: artifact}
	revision.Spec.Containers = []corev1.Container{{Name: "function"}}
	instance := &corev1.Pod{Spec: *revision.Spec.PodSpec.DeepCopy()}
	r.leader().Mount(instance, revision)
	args := instance.Spec.InitContainers[0].Args
	return r.program(r.Context(), args[0], dir, args[2], args[3])
}

func (r *rig) wantOutput(part string, present bool) {
	r.Helper()
	if output := r.output(); strings.Contains(output, part) != present {
		r.Errorf("%q must be in the output: %v\n%s", part, present, output)
	}
}

func (r *rig) awaitRefusal() {
	testenv.Eventually(r, func() error {
		if r.refused.Load() == 0 {
			return errors.New("nobody has asked the store")
		}
		return nil
	})
}

func TestCodeIsBuiltOnceAndItsDependenciesAreKept(t *testing.T) {
	r := newRig(t)
	first := script(`echo "rouse: warning: mind $FUNC_RUNTIME"; sleep 600 & echo 'cat "$(dirname "$0")/libs/needs.txt"' >tool; chmod +x tool; ln -s tool link`)
	artifact := r.built(first)
	if got := fmt.Sprint(artifact.Version, artifact.Command, artifact.Warnings); got != "4.2[toy] [mind toy]" || artifact.Name != first.Name() {
		t.Errorf("got %+v", artifact)
	}
	r.wantOutput("RAN-INSTALL\nrouse: warning", true)
	if found, err := r.leader().Find(t.Context(), first); err != nil || found == nil || r.built(first).Name != artifact.Name {
		t.Errorf("another leader finds %v (%v)", found, err)
	}
	r.wantPods(1, 0)

	dir := t.TempDir()
	r.away.Store(true)
	fetch := r.fetcher("default", artifact.Name, dir)
	r.must(fetch.Start())
	r.awaitRefusal()
	if _, err := r.leader().Find(t.Context(), first); err == nil {
		t.Error("a store that is away passed for one without the artifact")
	}
	r.away.Store(false)
	r.must(fetch.Wait())
	if said, err := exec.Command("sh", "-c", filepath.Join(dir, "link")).Output(); string(said) != "left-pad" {
		t.Errorf("the fetched code says %q (%v)", said, err)
	}
	if said, err := r.fetcher("other", artifact.Name, dir).CombinedOutput(); err == nil || !strings.Contains(string(said), "deploy the Function") {
		t.Errorf("another namespace got %q (%v)", said, err)
	}

	second := script("test -s libs/needs.txt")
	r.built(second)
	r.wantOutput("RAN-INSTALL", false)
	for _, change := range []func(){func() { second.Deps = "more" }, func() { second.Toolchain = "dev.local/toy:next" }, func() { second.Architecture = "s390x" }} {
		change()
		r.built(second)
		r.wantOutput("RAN-INSTALL", true)
	}
	r.wantPods(5, 0)
}

func TestAFailureKeepsItsKind(t *testing.T) {
	r := newRig(t)
	site := httptest.NewServer(http.FileServerFS(os.DirFS(".")))
	defer site.Close()
	sum := build.Checksum([]byte("other"))
	for _, c := range []struct {
		request *build.Request
		kind    any
		want    string
	}{
		{script("echo no such name; exit 3"), new(*build.ToolError), "compiling failed (it exited with code 3):\nno such name"},
		{script("kill -9 $PPID"), new(build.PlaceError), "has ended with no result"},
		{request(build.Source{Inline: []byte("true"), Checksum: sum}), new(build.ChecksumError), "not " + sum},
		{request(build.Source{URL: site.URL + "/main.go", Checksum: sum}), new(build.ChecksumError), "fetching " + site.URL},
		{request(build.Source{URL: site.URL + "/absent"}), new(build.PlaceError), "answered 404"},
		{request(build.Source{Checksum: sum}), new(build.PlaceError), "is not on this server"},
	} {
		if _, err := r.build(t.Context(), r.leader(), c.request); !errors.As(err, c.kind) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %#v, want a %T with %q", err, c.kind, c.want)
		}
	}
	r.built(script("true"))
	r.wantOutput("RAN-INSTALL", false)

	r.mu.Lock()
	r.stuck = &corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: "no such tag"}}}}}
	r.mu.Unlock()
	if _, err := r.build(t.Context(), r.leader(), script(":")); !errors.As(err, new(build.PlaceError)) || !strings.Contains(err.Error(), "no such tag") {
		t.Errorf("got %v, want the cluster's reason", err)
	}
	r.wantPods(6, 0)
}

func TestUploadsAndDownloadsAreStored(t *testing.T) {
	r := newRig(t)
	builds, sum := r.leader(), build.Checksum([]byte("echo uploaded"))
	if _, err := builds.PutSource("default", sum, strings.NewReader("other")); !errors.As(err, new(build.ChecksumError)) || builds.HasSource("default", sum) {
		t.Errorf("a wrong upload gave %v", err)
	}
	if _, err := builds.PutSource("default", sum, strings.NewReader("echo uploaded")); err != nil || !builds.HasSource("default", sum) || builds.HasSource("other", sum) {
		t.Errorf("an upload gave %v, or is in the wrong namespace", err)
	}
	r.built(request(build.Source{Checksum: sum}))
	r.wantOutput("uploaded", true)

	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "echo downloaded") }))
	download := request(build.Source{URL: site.URL})
	download.Source.Checksum, download.Deps = r.built(download).Source, "more"
	site.Close()
	r.built(download)
	r.wantOutput("downloaded", true)
}

func TestANewLeaderAdoptsABuild(t *testing.T) {
	r := newRig(t)
	gate := filepath.Join(t.TempDir(), "gate")
	slow := script("echo begun; until test -e " + gate + "; do sleep 0.02; done; echo ended")
	var first, second errgroup.Group
	ctx, stop := context.WithCancelCause(t.Context())
	first.Go(func() error { _, err := r.build(ctx, r.leader(), slow); return err })
	testenv.Eventually(t, func() error { return r.store.Has(ctx, "default/outputs/hello") })
	reader, writer := io.Pipe()
	go func() { writer.CloseWithError(r.leader().Follow(t.Context(), "default", "hello", writer, func() {})) }()
	lines := bufio.NewReader(reader)
	for line := ""; line != "begun\n"; {
		var err error
		line, err = lines.ReadString('\n')
		r.must(err)
	}
	stop(build.ErrStopping)
	_ = first.Wait()
	r.wantPods(1, 1)

	r.away.Store(true)
	second.Go(func() error { _, err := r.build(t.Context(), r.leader(), slow); return err })
	r.must(os.WriteFile(gate, nil, 0o600))
	r.awaitRefusal()
	r.away.Store(false)
	if rest, err := io.ReadAll(lines); string(rest) != "ended\n" || err != nil {
		t.Errorf("the output goes on with %q (%v)", rest, err)
	}
	r.must(second.Wait())
	r.wantPods(1, 0)
	r.wantOutput("begun\nended\n", true)
}

func TestABuildThatIsNotWantedLosesItsPod(t *testing.T) {
	r := newRig(t)
	for i, cause := range []error{context.Canceled, build.ErrStopping, build.ErrStopping} {
		var building errgroup.Group
		ctx, stop := context.WithCancelCause(t.Context())
		building.Go(func() error {
			_, err := r.build(ctx, r.leader(), script(fmt.Sprint("echo try ", i, "; sleep 600")))
			return err
		})
		testenv.Eventually(t, func() error {
			if text, _ := r.store.Link("default/outputs/hello").Read(ctx, 1000); !strings.Contains(string(text), fmt.Sprint("try ", i)) {
				return errors.New("it has not begun")
			}
			return nil
		})
		stop(cause)
		_ = building.Wait()
		r.wantPods(i+1, min(i, 1))
	}
	r.must(r.leader().Collect(t.Context(), nil, time.Now().Add(2*build.Grace)))
	r.wantPods(3, 0)
}

func TestWhatNothingUsesIsCollected(t *testing.T) {
	r := newRig(t)
	kept, found := r.built(script(": kept")), script(": found")
	r.built(found)
	r.built(script(": unused"))
	builds, now := r.leader(), time.Now()
	_, err := builds.PutSource("default", build.Checksum(nil), strings.NewReader(""))
	r.must(err)
	collect := func(inUse *build.InUse, want string) {
		t.Helper()
		now = now.Add(build.Grace)
		r.must(builds.Collect(t.Context(), map[string]*build.InUse{"default": inUse}, now))
		entries, err := r.store.List(t.Context())
		kinds := map[store.Kind]int{}
		for _, entry := range entries {
			_, kind, _ := entry.Blob.Split()
			kinds[kind]++
		}
		if got := fmt.Sprint(kinds); got != want || err != nil {
			t.Errorf("got %s (%v), want %s", got, err, want)
		}
	}
	now = time.Now().Add(time.Second)
	inUse := &build.InUse{Artifacts: []string{kept.Name}, Functions: []string{"hello"}}
	collect(inUse, "map[artifacts:3 installs:1 outputs:1 records:3 sources:1]")
	_, err = builds.Find(t.Context(), found)
	r.must(err)
	collect(inUse, "map[artifacts:2 installs:1 outputs:1 records:2]")
	collect(&build.InUse{}, "map[artifacts:1 installs:1 outputs:1 records:1]")
	collect(&build.InUse{}, "map[]")
}

func TestTheInstalledCopyRuns(t *testing.T) {
	r, work := newRig(t), t.TempDir()
	r.must(r.program(t.Context(), "install", work).Run())
	command := r.program(t.Context())
	command.Path = filepath.Join(work, "rouse-builder")
	if said, _ := command.CombinedOutput(); !strings.Contains(string(said), "rouse-builder fetch") {
		t.Errorf("it says %q", said)
	}
}
