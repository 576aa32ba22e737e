//go:build linux && !cluster

package e2e

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"rouse.dev/rouse/internal/image/pack"
	"rouse.dev/rouse/internal/testenv/isolate"
)

const (
	onCluster = false
	// testsAddress is where the tests' requests come from.
	testsAddress = "127.0.0.1"
)

func runTests(m *testing.M) (int, error) {
	switch {
	case os.Geteuid() != 0: // each test then says that it needs root
		return m.Run(), nil
	case isolate.Inside():
		return inside(m)
	}
	return outside()
}

// soleUser is for a test that changes the settings, or restarts the platform.
func soleUser(t *testing.T, args ...string) *user {
	t.Helper()
	t.Parallel()
	return ownServer(t, args...)
}

// restart stops the platform and starts it again.
func (u *user) restart() {
	u.t.Helper()
	u.must(errors.Join(u.stop(), u.start()))
}

// crash kills the platform with SIGKILL, calls meanwhile, and starts it again.
func (u *user) crash(meanwhile func()) {
	u.t.Helper()
	u.must(u.cmd.Process.Kill())
	_ = u.cmd.Wait()
	meanwhile()
	u.must(u.start())
}

// outside builds while there is still a network.
func outside() (int, error) {
	dir, err := os.MkdirTemp("", "rouse-e2e")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	if err := errors.Join(build(dir, "cmd/rouse", os.Getenv(raceVariable) != ""), build(dir, "test/app", false)); err != nil {
		return 0, err
	}
	archive, err := os.Create(filepath.Join(dir, "app.tar"))
	if err != nil {
		return 0, err
	}
	// One test runs the program as a user without root.
	if err := errors.Join(pack.Binary(archive, appImage, filepath.Join(dir, "app"), pack.Options{}), archive.Close(), os.Chmod(dir, 0o755)); err != nil {
		return 0, err
	}
	return isolate.Rerun(builtVariable + "=" + dir)
}

func build(dir, program string, race bool) error {
	cmd := exec.Command("go", "build", "-race="+strconv.FormatBool(race), "-o", dir, "rouse.dev/rouse/"+program)
	if cmd.Env = append(os.Environ(), "CGO_ENABLED=0"); race {
		cmd.Env = append(cmd.Env, "CGO_ENABLED=1")
	}
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("building %s: %w: %s", program, err, output)
	}
	return nil
}

func inside(m *testing.M) (int, error) {
	// The tests mostly wait, so more of them than there are cores may run together.
	together := "8"
	if os.Getenv(raceVariable) != "" {
		together = "3"
	}
	if err := errors.Join(isolate.RaiseLoopback(), flag.Set("test.parallel", together)); err != nil {
		return 0, err
	}
	status := m.Run()
	return status, stopShared(status != 0)
}

func stopShared(failed bool) error {
	if shared == nil {
		return nil
	}
	err := shared.finish()
	if failed || err != nil {
		fmt.Println("The shared server's log:\n" + shared.log())
	}
	return err
}
