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
	"testing"

	"github.com/go-logr/logr"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"

	"rouse.dev/rouse/internal/image/pack"
	"rouse.dev/rouse/internal/testenv/isolate"
)

const (
	builtVariable = "ROUSE_E2E_BUILT"
	appImage      = "dev.local/app"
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
	build := exec.Command("go", "build", "-o", dir, "rouse.dev/rouse/cmd/rouse", "rouse.dev/rouse/test/app")
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		return 0, fmt.Errorf("building: %w: %s", err, output)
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

func inside(m *testing.M) (int, error) {
	// The tests mostly wait, so more of them than there are cores may run together.
	if err := errors.Join(isolate.RaiseLoopback(), flag.Set("test.parallel", "8")); err != nil {
		return 0, err
	}
	status := m.Run()
	return status, stopShared(status != 0)
}
