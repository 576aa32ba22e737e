package backend_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/backend/container"
	"rouse.dev/rouse/internal/backend/container/runc"
	"rouse.dev/rouse/internal/testenv"
)

func inClass(name string, revision *servingv1.Revision) *servingv1.Revision {
	revision.Spec.RuntimeClassName = &name
	return revision
}

func TestAnotherRuntimeDoesAllThatRuncDoes(t *testing.T) {
	// crun refuses a machine with both versions of cgroups. The script leaves evidence of each call,
	// and an orphan, as a runtime with helpers does.
	program := "runc"
	if runc.Unified() {
		program = "crun"
	}
	t.Log("the other runtime is", program)
	dir := t.TempDir()
	script := fmt.Sprintf("#!/bin/sh\necho \"$*\" >>%s/calls\n(sleep 0.1 >&- 2>&- & echo $! >>%[1]s/orphans)\nexec %s \"$@\"\n", dir, testenv.Tool(t, program))
	r := newWatchedRig(t, container.Options{Runtimes: map[string]string{"other": dir + "/runtime"}, Memory: 300 << 20})
	r.must(os.WriteFile(dir+"/runtime", []byte(script), 0o700))
	calls := func(verb string) int {
		text, _ := os.ReadFile(dir + "/calls")
		return strings.Count(string(text), " "+verb+" ")
	}

	revision := withVolumes(function(`volumeMounts: [{name: kept, mountPath: /kept}], startupProbe: {exec: {command: [tool, user]}, timeoutSeconds: 60}`),
		"{name: kept, persistentVolumeClaim: {claimName: kept}}")
	i := r.startAs("other", inClass("other", revision))
	r.equal("a filtered call", i.ask("unshare", ""), "error: operation not permitted")
	if answer, err := i.try("grow", "300"); err == nil {
		t.Errorf("it has grown to %s", answer)
	}
	r.untilWarned("other", "OOMKilled")
	i.untilAnswer("write", "/tmp/mark", "written")
	i.ask("farewell", "/kept/last")
	i.sleep()
	i.wakesFrom(backend.Frozen)
	i.Stop(context.Background())
	_, err := os.Stat(r.options.ClaimsDir + "/shop/kept/last")
	r.must(err)

	build := inClass("other", function(""))
	build.Annotations = nil
	w, err := r.Workshop(t.Context(), build, r, t.TempDir(), t.TempDir())
	r.must(err)
	r.equal("a build", r.sh(w, "id -u; exit 7"), "1000\n[exited with code 7]")
	w.Close()
	absent := inClass("other", function(""))
	absent.Spec.Containers[0].Command = []string{"absent"}
	r.contains(r.start(absent).until(backend.Failed).Message, "absent")
	if calls("start") != 3 || calls("exec") < 2 || calls("kill") != 1 {
		t.Errorf("the runtime had %d starts, %d execs and %d kills", calls("start"), calls("exec"), calls("kill"))
	}
	orphans, err := os.ReadFile(dir + "/orphans")
	r.must(err)
	if _, err := os.Stat("/proc/" + strings.Fields(string(orphans))[0]); err == nil {
		t.Error("the runtime's first orphan is still a process")
	}
	testenv.Eventually(r, func() error {
		if left, _ := filepath.Glob(r.options.RunDir + "/runtimes/other/*/rouse-*"); len(left) > 0 {
			return fmt.Errorf("%v is left", left)
		}
		return nil
	})
}

func TestAnUnlistedRuntimeRunsNothing(t *testing.T) {
	onBoth(t, func(r *rig) {
		revision := inClass("gvisor", function(""))
		r.contains(r.start(revision).until(backend.Failed).Message, "--oci-runtime gvisor=PATH")
		_, err := r.Workshop(r.Context(), revision, r, r.TempDir(), r.TempDir())
		r.contains(fmt.Sprint(err), "--oci-runtime gvisor=PATH")
	})
}
