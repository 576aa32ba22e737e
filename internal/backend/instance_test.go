package backend_test

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/testenv"
)

func TestAFunctionHasItsCodeToolchainAndACleanEnvironment(t *testing.T) {
	t.Setenv("OF_THE_SERVER", "leaked")
	onBoth(t, func(r *rig) {
		i := r.start(function(`env: [{name: FUNC_PORT, value: $(PORT)}, {name: B, value: own}, {name: KUBELESS_INSTALL_VOLUME, value: /kubeless}]`))
		r.equal("the working folder", i.ask("read", "code"), "code")
		r.equal("the install volume", i.ask("read", "$KUBELESS_INSTALL_VOLUME/code"), "code")
		r.equal("the toolchain", i.ask("read", r.host+"/lib/library"), "library")
		r.equal("variables", i.ask("expand", "$A,$B,$MIRROR,$OF_THE_SERVER,$K_REVISION"), "toolchain,own,,,cart")
		r.equal("FUNC_PORT", i.ask("expand", "$FUNC_PORT"), i.ask("expand", "$PORT"))
		r.equal("PATH's start", strings.Split(i.ask("expand", "$PATH"), ":")[0], r.host+"/bin")
		r.equal("HOME", i.ask("write", "$HOME/file"), "written")
		if home := i.ask("expand", "$HOME"); home == os.Getenv("HOME") {
			r.Errorf("HOME is the server's, %s", home)
		}
	})
}

func TestInstancesWithProbesRunSideBySideAndRestart(t *testing.T) {
	onBoth(t, func(r *rig) {
		revision := function(`ports: [{containerPort: 9000}], startupProbe: {exec: {command: [tool, read, code]}, timeoutSeconds: 60},
    readinessProbe: {httpGet: {port: 9000, path: /user}, timeoutSeconds: 60}`)
		one, other := r.start(revision), r.start(revision)
		one.ask("write", "$HOME/mark")
		r.contains(other.ask("read", "$HOME/mark"), "no such file")
		if _, err := one.try("exit", ""); err == nil {
			r.Error("the program did not exit")
		}
		one.untilAnswer("read", "code", "code")
	})
}

func TestFailuresToStartSayWhy(t *testing.T) {
	onBoth(t, func(r *rig) {
		noCode, noToolchain, noProgram, crash := function(""), function(""), function(""), function("")
		noCode.Annotations[functions.ArtifactAnnotation] = "gone"
		noToolchain.Status.ContainerStatuses[0].ImageDigest = "host.rouse.local/cobol@sha256:0"
		noProgram.Spec.Containers[0].Command = []string{"absent"}
		crash.Spec.Containers[0].Command = []string{toolName, "dance"}
		r.contains(r.start(noCode).until(backend.Failed).Message, "its code is missing")
		r.contains(r.start(noToolchain).until(backend.Failed).Message, "has no cobol")
		r.contains(r.start(noProgram).until(backend.Failed).Message, `"absent"`)
		state := r.start(crash).until(backend.Failed)
		r.equal("the reason", state.Reason, "ExitCode1")
		r.contains(state.Message, "no such verb: dance")
	})
}

func TestVolumesAreKeptUpToDate(t *testing.T) {
	onBoth(t, func(r *rig) {
		i := r.start(function(`volumeMounts: [{name: secret, mountPath: /db/login}, {name: secret, mountPath: /one, subPath: key}]`))
		r.equal("the secret", i.ask("read", "$ROUSE_ROOT/db/login/key"), "first")
		r.equal("its part", i.ask("read", "$ROUSE_ROOT/one"), "first")
		r.setSecret("second")
		i.launcher.Refresh()
		i.untilAnswer("read", "$ROUSE_ROOT/db/login/key", "second")
	})
}

func TestUsageCountsChildren(t *testing.T) {
	onBoth(t, func(r *rig) {
		i := r.start(function(""))
		i.ask("spawn", "burn")
		testenv.Eventually(r, func() error {
			if usage, ok := i.Instance.(backend.Measured).Usage(); !ok || usage.CPU < time.Second/2 || usage.Memory < 1<<20 {
				return fmt.Errorf("the usage is %+v, %v", usage, ok)
			}
			return nil
		})
	})
}
