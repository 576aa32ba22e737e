//go:build linux

// Package e2e tests the built program as its users meet it: real containers, kubectl and sockets.
// It needs root, and runs in network and mount namespaces of its own. With the build tag "cluster" the
// same tests run on Kubernetes, beside those that only it can pass: `make test-cluster` does that.
package e2e

import (
	"log"
	"os"
	"path/filepath"
	"testing"

	"github.com/go-logr/logr"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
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
	status, err := runTests(m)
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(status)
}
