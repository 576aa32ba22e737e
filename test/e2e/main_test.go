//go:build linux

// Package e2e tests the built program as its users meet it: real containers, kubectl and sockets.
// It needs root, and runs in network and mount namespaces of its own.
package e2e

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/go-logr/logr"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"rouse.dev/rouse/internal/image/pack"
	"rouse.dev/rouse/internal/testenv/isolate"
)

const (
	builtVariable = "ROUSE_E2E_BUILT"
	// raceVariable, if set, has the server built with the race detector.
	raceVariable = "ROUSE_E2E_RACE"
	appImage     = "dev.local/app"
)

// built returns the path of something that TestMain has made.
func built(name string) string { return filepath.Join(os.Getenv(builtVariable), name) }

func TestMain(m *testing.M) {
	ctrllog.SetLogger(logr.Discard())
	if os.Geteuid() != 0 { // each test then says that it needs root
		os.Exit(m.Run())
	}
	run := func() (int, error) { return inside(m) }
	if !isolate.Inside() {
		run = outside
	}
	status, err := run()
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(status)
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
