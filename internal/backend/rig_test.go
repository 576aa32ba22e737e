package backend_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/backend/process"
	"rouse.dev/rouse/internal/backend/supervise"
	"rouse.dev/rouse/internal/build/language"
	"rouse.dev/rouse/internal/build/toolchain"
	"rouse.dev/rouse/internal/logs"
	"rouse.dev/rouse/internal/pods"
	"rouse.dev/rouse/internal/testenv"
	"rouse.dev/rouse/internal/workload"
)

type runner interface {
	Launcher(*servingv1.Revision, workload.Sources, func() time.Duration) *supervise.Launcher
	Workshop(ctx context.Context, revision *servingv1.Revision, sources workload.Sources, dir, cache string) (backend.Workshop, error)
	Pods() *pods.View
	Close() error
}

// A rig is a backend with one toolchain, one artifact and one Secret.
type rig struct {
	*testing.T
	runner
	options supervise.Options
	// host has the toolchain, and data is the data folder.
	host, data string
	secret     atomic.Pointer[corev1.Secret]
}

func (r *rig) Secret(string, string) *corev1.Secret       { return r.secret.Load() }
func (r *rig) ConfigMap(string, string) *corev1.ConfigMap { return nil }

func (r *rig) setSecret(value string) {
	r.secret.Store(&corev1.Secret{Data: map[string][]byte{"key": []byte(value)}})
}

// lay makes the rig's files under dir. The lines are added to what find.sh prints.
func (r *rig) lay(dir string, lines ...string) error {
	r.host, r.data = filepath.Join(dir, "host"), filepath.Join(dir, "data")
	self, err := os.Executable()
	for _, path := range []string{"host/lib-1/library", "host/compiler", "host/bin/neighbour", "host/private", "data/artifact/kubeless/code"} {
		err = errors.Join(err, os.MkdirAll(filepath.Dir(filepath.Join(dir, path)), 0o755), os.WriteFile(filepath.Join(dir, path), []byte(filepath.Base(path)), 0o644))
	}
	err = errors.Join(err, os.Chmod(r.data+"/artifact/kubeless", 0o777), os.Chmod(r.host+"/lib-1", 0o777),
		os.Symlink("../alternative", r.host+"/bin/"+toolName), os.Symlink(self, r.host+"/alternative"), os.Symlink("lib-1", r.host+"/lib"))
	found := strings.NewReplacer("$HOST", r.host, "$DATA", r.data).Replace(strings.Join(append(lines,
		"program $HOST/bin/"+toolName, "mount $HOST/lib", "mount $HOST/lib/library", "build-mount $HOST/compiler",
		"env A=toolchain", "env B=toolchain", "build-env MIRROR=near"), "\n"))
	table := language.Table{"test": {Title: "Test", Files: map[string]string{language.Find: "cat <<'END'\n" + found + "\nEND"}}}
	store, logsErr := logs.Open(filepath.Join(r.data, "logs"))
	r.options = supervise.Options{
		RunDir: filepath.Join(r.data, "run"), ClaimsDir: filepath.Join(r.data, "claims"), Logs: store, SleepMemory: 1 << 30,
		Toolchains: toolchain.NewFinder(func() language.Table { return table }),
		Artifact:   func(_, name string) (string, error) { return filepath.Join(r.data, name), nil },
	}
	r.setSecret("first")
	return errors.Join(err, logsErr)
}

func newRig(t *testing.T, open func(*rig) (runner, error), lines ...string) *rig {
	t.Helper()
	r := &rig{T: t}
	dir, err := filepath.EvalSymlinks(t.TempDir())
	r.must(errors.Join(err, r.lay(dir, lines...)))
	t.Cleanup(r.options.Logs.Close)
	r.runner, err = open(r)
	r.must(err)
	t.Cleanup(func() { r.must(r.Close()) })
	return r
}

func openProcesses(r *rig) (runner, error) { return process.Open(r.options) }

func onBoth(t *testing.T, test func(r *rig)) {
	t.Run("process", func(t *testing.T) { test(newRig(t, openProcesses)) })
	t.Run("container", func(t *testing.T) { test(newRig(t, openContainers)) })
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) equal(what, got, want string) {
	r.Helper()
	if got != want {
		r.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func (r *rig) contains(got, want string) {
	r.Helper()
	if !strings.Contains(got, want) {
		r.Errorf("got %q, want %q in it", got, want)
	}
}

// function returns a revision as a Function's is, with more fields for its container.
func function(fields string) *servingv1.Revision {
	revision := &servingv1.Revision{}
	if err := yaml.UnmarshalStrict(fmt.Appendf(nil, `
metadata: {namespace: shop, name: cart, annotations: {%s: artifact}}
spec:
  securityContext: {runAsUser: 1000, fsGroup: 1000}
  volumes: [{name: secret, secret: {secretName: any}}]
  containers: [{name: app, workingDir: /kubeless, command: [tool, serve], %s}]
status: {containerStatuses: [{imageDigest: "host.rouse.local/test@sha256:0"}]}`, functions.ArtifactAnnotation, fields), revision); err != nil {
		panic(err)
	}
	return revision
}

type instance struct {
	backend.Instance
	rig      *rig
	launcher *supervise.Launcher
	state    atomic.Pointer[backend.State]
}

func (r *rig) start(revision *servingv1.Revision) *instance {
	i := &instance{rig: r, launcher: r.Launcher(revision, r, func() time.Duration { return time.Hour })}
	i.state.Store(&backend.State{})
	i.Instance = i.launcher.Start(true, func(state backend.State) { i.state.Store(&state) })
	r.Cleanup(func() { i.Stop(context.Background()) })
	return i
}

func (i *instance) until(phase backend.Phase) (state backend.State) {
	i.rig.Helper()
	testenv.Eventually(i.rig, func() error {
		if state = *i.state.Load(); state.Phase != phase {
			return fmt.Errorf("the instance is %+v", state)
		}
		return nil
	})
	return state
}

func clientOf(dial func(ctx context.Context, network, address string) (net.Conn, error)) *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: dial, DisableKeepAlives: true}}
}

func (i *instance) try(verb, object string) (string, error) {
	return get(clientOf(func(ctx context.Context, _, _ string) (net.Conn, error) { return i.Dial(ctx) }), "http://instance/"+verb+"?"+object)
}

func (i *instance) ask(verb, object string) string {
	i.rig.Helper()
	i.until(backend.Ready)
	answer, err := i.try(verb, object)
	i.rig.must(err)
	return answer
}

func (i *instance) untilAnswer(verb, object, want string) {
	i.rig.Helper()
	testenv.Eventually(i.rig, func() error {
		if got, err := i.try(verb, object); got != want {
			return errors.Join(fmt.Errorf("%s %s gives %q, want %q", verb, object, got, want), err)
		}
		return nil
	})
}

// workshop returns one on the folders code and cache of the data folder.
func (r *rig) workshop(ctx context.Context, fields string) (backend.Workshop, error) {
	revision := function(fields)
	revision.Annotations = nil
	if err := errors.Join(os.MkdirAll(r.data+"/code", 0o755), os.MkdirAll(r.data+"/cache", 0o700)); err != nil {
		return nil, err
	}
	return r.Workshop(ctx, revision, r, r.data+"/code", r.data+"/cache")
}

func (r *rig) openWorkshop(ctx context.Context, fields string) backend.Workshop {
	r.Helper()
	w, err := r.workshop(ctx, fields)
	r.must(err)
	r.Cleanup(w.Close)
	return w
}

// sh returns a script's output, and then its error.
func (r *rig) sh(w backend.Workshop, script string, env ...string) string {
	var output strings.Builder
	if err := w.Run(r.Context(), []string{"sh", "-c", script}, env, &output); err != nil {
		fmt.Fprintf(&output, "[%v]", err)
	}
	return output.String()
}
