package backend_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/backend/container"
	"rouse.dev/rouse/internal/testenv"
)

// A watchedRig keeps the warnings of its backend.
type watchedRig struct {
	*rig
	mu       sync.Mutex
	warnings []string
}

func newWatchedRig(t *testing.T, options container.Options) *watchedRig {
	w := &watchedRig{}
	w.rig = newRig(t, func(r *rig) (runner, error) {
		r.options.Warn = func(revision *servingv1.Revision, reason, message string) {
			w.mu.Lock()
			defer w.mu.Unlock()
			w.warnings = append(w.warnings, revision.Name+" "+reason+": "+message)
		}
		return openWith(r, options)
	})
	return w
}

func (w *watchedRig) startAs(name string, revision *servingv1.Revision) *instance {
	revision.Name = name
	return w.start(revision)
}

func (w *watchedRig) warningsOf(name string) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(slices.DeleteFunc(slices.Clone(w.warnings), func(text string) bool { return !strings.HasPrefix(text, name+" ") }), "\n")
}

func (w *watchedRig) untilWarned(name string, parts ...string) {
	w.Helper()
	testenv.Eventually(w, func() error {
		if got := w.warningsOf(name); slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(got, part) }) {
			return fmt.Errorf("the warnings of %s are %q, want %q in them", name, got, parts)
		}
		return nil
	})
}

func withVolumes(revision *servingv1.Revision, volumes string) *servingv1.Revision {
	var more []corev1.Volume
	if err := yaml.UnmarshalStrict([]byte("["+volumes+"]"), &more); err != nil {
		panic(err)
	}
	revision.Spec.Volumes = append(revision.Spec.Volumes, more...)
	return revision
}

func TestAContainerHasALimitOnProcesses(t *testing.T) {
	r := newWatchedRig(t, container.Options{})
	within, past := r.startAs("within", function("")), r.startAs("past", function(""))
	r.equal("within the limit", within.ask("fork", "4000"), "forked 4000")
	r.equal("past the limit", past.ask("fork", "4096"), "error: resource temporarily unavailable")
	r.untilWarned("past", "TooManyProcesses", "may have 4096")
	r.equal("the warnings within the limit", r.warningsOf("within"), "")
	r.contains(r.sh(r.openWorkshop(t.Context(), ""), "tool fork 4096"), "[exited with code 1 after it was refused a process or a thread")
}

func TestContainersWithoutALimitShareOneOnMemory(t *testing.T) {
	r := newWatchedRig(t, container.Options{Memory: 300 << 20})
	modest := r.startAs("modest", function(""))
	modest.ask("write", "/tmp/mark")
	r.equal("the kernel's choice of a victim", modest.ask("read", "/proc/self/oom_score_adj"), "1000\n")
	for name, fields := range map[string]string{"unlimited": "", "hopeful": "resources: {limits: {memory: 1Gi}}"} {
		i := r.startAs(name, function(fields))
		r.equal("within the limit", i.ask("grow", "150"), fmt.Sprint(150<<20))
		if answer, err := i.try("grow", "300"); err == nil {
			t.Errorf("%s has grown to %s", name, answer)
		}
		r.untilWarned(name, "OOMKilled", "--max-memory")
	}
	w := r.openWorkshop(t.Context(), "")
	r.equal("a build within the limit", r.sh(w, "tool grow 150"), fmt.Sprint(150<<20))
	r.contains(r.sh(w, "tool grow 300"), "[was killed because the memory for all containers ran out")
	r.contains(r.sh(r.openWorkshop(t.Context(), "resources: {limits: {memory: 64Mi}}"), "tool grow 100"), "[ran out of memory: raise")
	r.equal("the neighbour's file", modest.ask("read", "/tmp/mark"), "new")
}

func TestAnInstanceThatPassesALimitOnDiskIsReplaced(t *testing.T) {
	r := newWatchedRig(t, container.Options{})
	start := func(name, fields string) *instance {
		return r.startAs(name, withVolumes(function(`resources: {limits: {ephemeral-storage: 4Mi}}, volumeMounts: [{name: plain, mountPath: /plain},
    {name: sized, mountPath: /sized}, {name: memory, mountPath: /memory}, {name: kept, mountPath: /kept}], `+fields),
			`{name: plain, emptyDir: {}}, {name: sized, emptyDir: {sizeLimit: 6Mi}}, {name: memory, emptyDir: {medium: Memory}}, {name: kept, persistentVolumeClaim: {claimName: kept}}`))
	}
	within := start("within", "")
	for _, object := range []string{"/tmp/file,3", "/sized/file,5", "/memory/file,5", "/kept/file,5"} {
		r.equal(object, within.ask("fill", object), "filled")
	}
	within.ask("hide", "/kept,5")
	r.contains(within.ask("read", "/proc/mounts"), "size=2097152k")

	const ownLimit = "passed its limit of 4Mi of scratch disk: raise"
	cases := []struct{ name, fields, verb, object, want string }{
		{"layer", "", "fill", "/kubeless/file,5", ownLimit},
		{"log", "", "fill", "/dev/termination-log,5", ownLimit},
		{"hosts", "securityContext: {runAsUser: 0}", "fill", "/etc/hostname,5", ownLimit},
		{"nameless", "", "hide", "/tmp/file,5", ownLimit},
		{"nameless-sized", "", "hide", "/sized/file,7", "passed the sizeLimit of 6Mi of the volume sized: raise"},
		{"plain", "", "fill", "/plain/file,5", ownLimit},
		{"sized", "", "fill", "/sized/file,7", "passed the sizeLimit of 6Mi of the volume sized: raise"},
	}
	var past []*instance
	for _, c := range cases {
		i := start(c.name, c.fields)
		i.ask("write", "/plain/mark")
		_, _ = i.try(c.verb, c.object) // it may be killed before it has answered
		past = append(past, i)
	}
	for n, c := range cases {
		r.untilWarned(c.name, "Evicted", c.want)
		past[n].untilAnswer("read", "/plain/mark", "error: open /plain/mark: no such file or directory")
	}
	r.untilKept(len(cases) + 1)
	r.equal("the warnings within the limits", r.warningsOf("within"), "")
	r.equal("the files within the limits", within.ask("list", "/sized/*"), "/sized/file")
}

func TestAnInitContainerThatFillsAVolumeFailsTheInstance(t *testing.T) {
	r := newRig(t, openContainers)
	revision := withVolumes(function("volumeMounts: [{name: v, mountPath: /v}]"), "{name: v, emptyDir: {sizeLimit: 1Mi}}")
	first := *revision.Spec.Containers[0].DeepCopy()
	first.Name, first.WorkingDir, first.Command = "first", "", []string{"sh", "-c", "tool fill /v/file,2; PORT=80 exec tool serve"}
	revision.Spec.InitContainers, revision.Status.InitContainerStatuses = []corev1.Container{first}, revision.Status.ContainerStatuses
	state := r.start(revision).until(backend.Failed)
	r.equal("the reason", state.Reason, "Evicted")
	r.contains(state.Message, "The container first passed the sizeLimit of 1Mi")
}

func TestABuildHasALimitOnDisk(t *testing.T) {
	r := newRig(t, openContainers)
	r.must(errors.Join(os.MkdirAll(r.data+"/cache", 0o700), os.WriteFile(r.data+"/cache/of-others", make([]byte, 8<<20), 0o644)))
	r.sh(r.openWorkshop(t.Context(), ""), ":") // so that the clock of files has moved on
	w := r.openWorkshop(t.Context(), "resources: {limits: {ephemeral-storage: 4Mi}}")
	r.equal("within the limit", r.sh(w, "tool fill file,1; tool fill /tmp/file,1; tool fill /cache/file,1; sleep 3"), "filledfilledfilled")
	const passed = "passed its limit of 4Mi of scratch disk"
	r.contains(r.sh(w, "tool fill /tmp/file,1; tool fill /cache/more,2; sleep 100"), "[was stopped: it "+passed)
	r.contains(r.sh(w, "tool fill file,5"), passed)
}

func TestFoldersTooDeepToCountPassTheLimit(t *testing.T) {
	r := newRig(t, openContainers)
	w := r.openWorkshop(t.Context(), "")
	nest := func(depth int) error {
		return w.Run(context.Background(), []string{"mkdir", "-p", strings.Repeat("d/", depth)}, nil, io.Discard)
	}
	r.must(nest(256))
	r.contains(fmt.Sprint(nest(257)), "passed its limit of 16Gi of scratch disk: folders more than 256 deep")
}
