// Package supervise keeps instances running on this machine, whatever isolates them: it restarts
// and probes their programs, stores their output, shows them as Pods, and says why they fail.
//
// An instance lives in a sandbox, which a Driver makes. As far as the sleep budget goes, a revision at
// zero keeps its last instance frozen, or a sandbox prepared.
package supervise

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/backend/machine"
	"rouse.dev/rouse/internal/backend/volume"
	"rouse.dev/rouse/internal/build/toolchain"
	"rouse.dev/rouse/internal/logs"
	"rouse.dev/rouse/internal/pods"
	"rouse.dev/rouse/internal/token"
	"rouse.dev/rouse/internal/workload"
)

// CodeDir is where a spec expects a function's code.
const CodeDir = "/kubeless"

// Options are what every backend on one machine needs from the platform.
type Options struct {
	// RunDir holds what lives no longer than an instance. A backend empties its part when it opens.
	RunDir string
	// ClaimsDir holds a folder for each persistent volume claim.
	ClaimsDir string
	// SleepMemory is the most that frozen instances and prepared sandboxes hold together, in bytes.
	SleepMemory int64

	Logs       *logs.Store
	Tokens     *token.Issuer
	Toolchains *toolchain.Finder
	// Account, if not nil, returns a service account from memory, or nil.
	Account func(namespace, name string) *corev1.ServiceAccount
	// API is nil unless instances are to find it as in a cluster.
	API *workload.API
	// Artifact returns a folder that holds built code at CodeDir, and nothing else.
	Artifact func(namespace, name string) (root string, err error)
	// Warn, if not nil, is told of a container that has met a limit, or failed its liveness or startup
	// probe. It must not block, or change the revision.
	Warn func(revision *servingv1.Revision, reason, message string)
}

// ArtifactOf returns the root of a revision's artifact, or "" if it names none.
func (o *Options) ArtifactOf(revision *servingv1.Revision) (string, error) {
	name := revision.Annotations[functions.ArtifactAnnotation]
	if name == "" {
		return "", nil
	}
	root, err := o.Artifact(revision.Namespace, name)
	if err == nil {
		_, err = os.Stat(filepath.Join(root, CodeDir))
	}
	if err != nil {
		return "", backend.ConfigError(fmt.Errorf("its code is missing: %w", err))
	}
	return root, nil
}

// A Fleet is the instances of one server.
type Fleet struct {
	driver           Driver
	options          Options
	pods             *pods.View
	nodeName, hostIP string
	capacity         corev1.ResourceList
	warm             keeper
	turns            chan struct{} // holds a token for each cold start under way
	renewer          volume.Renewer

	closing, killing context.Context
	close, kill      context.CancelFunc
	tasks            sync.WaitGroup // the keeper and its work; an instance belongs to its pool unless it is frozen
}

// NewFleet returns a fleet whose instances know the machine by hostIP.
func NewFleet(driver Driver, options Options, hostIP string) (*Fleet, error) {
	memory, memoryErr := machine.Memory()
	nodeName, err := os.Hostname()
	if err := errors.Join(memoryErr, err); err != nil {
		return nil, err
	}
	f := &Fleet{driver: driver, options: options, pods: pods.NewView(options.Logs), nodeName: nodeName, hostIP: hostIP}
	f.capacity = corev1.ResourceList{
		corev1.ResourceCPU:              *resource.NewQuantity(int64(runtime.NumCPU()), resource.DecimalSI),
		corev1.ResourceMemory:           *resource.NewQuantity(memory, resource.BinarySI),
		corev1.ResourceEphemeralStorage: *resource.NewQuantity(DefaultScratch, resource.BinarySI),
	}
	f.closing, f.close = context.WithCancel(context.Background())
	f.killing, f.kill = context.WithCancel(context.Background())
	f.warm.fleet, f.warm.work = f, make(chan struct{}, 1)
	f.turns = make(chan struct{}, turnsPerCore*runtime.GOMAXPROCS(0))
	f.tasks.Go(f.warm.run)
	return f, nil
}

// Pods shows the instances. A prepared sandbox is not one yet.
func (f *Fleet) Pods() *pods.View { return f.pods }

// Renewer keeps the tokens of the fleet's sandboxes fresh.
func (f *Fleet) Renewer() *volume.Renewer { return &f.renewer }

// Hurry gives frozen instances no more time to end.
func (f *Fleet) Hurry() { f.kill() }

// Close ends the frozen instances and removes the prepared sandboxes. Every other instance must have stopped.
func (f *Fleet) Close() {
	f.close()
	f.warm.dropAll()
	f.tasks.Wait()
}
