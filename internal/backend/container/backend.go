//go:build linux

// Package container runs instances as containers on this machine.
//
// An instance lives in a sandbox: a network namespace, volumes, and a parked process for each
// container. A revision at zero keeps one sandbox prepared, so that a wake only releases it.
package container

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"sync"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backend/container/network"
	"rouse.dev/rouse/internal/backend/container/runc"
	"rouse.dev/rouse/internal/image"
	"rouse.dev/rouse/internal/logs"
	"rouse.dev/rouse/internal/pods"
	"rouse.dev/rouse/internal/token"
)

// maxCreates bounds the runc commands that make containers at one time. In a burst, more would
// finish no sooner and would delay the first.
const maxCreates = 4

// Options are what the backend needs from the platform.
type Options struct {
	// RunDir holds what lives no longer than an instance. Open empties it.
	RunDir string
	// ClaimsDir holds a folder for each persistent volume claim.
	ClaimsDir string
	Network   network.Options
	Images    *image.Store
	Logs      *logs.Store
	Tokens    *token.Issuer
	// Internal, if not nil, lets instances call services.
	Internal Internal
	// Warn, if not nil, is told of a container that ran out of memory, failed its liveness or startup
	// probe, or is heavily throttled. It must not block, or change the revision.
	Warn func(revision *servingv1.Revision, reason, message string)
}

// Internal is the way from an instance to the services.
type Internal = network.Internal

// A Backend is the containers of one server.
type Backend struct {
	options  Options
	runtime  *runc.Runtime
	network  *network.Host
	pods     *pods.View
	nodeName string
	capacity corev1.ResourceList
	creates  chan struct{}
	warm     keeper

	closing context.Context
	close   context.CancelFunc
	tasks   sync.WaitGroup // the keeper and its work; an instance belongs to its pool
}

// Open removes what an earlier run has left, and adopts nothing.
func Open(options Options) (*Backend, error) {
	b := &Backend{options: options, pods: pods.NewView(options.Logs), creates: make(chan struct{}, maxCreates)}
	var machine unix.Sysinfo_t
	if err := unix.Sysinfo(&machine); err != nil {
		return nil, err
	}
	b.capacity = corev1.ResourceList{
		corev1.ResourceCPU:    *resource.NewQuantity(int64(runtime.NumCPU()), resource.DecimalSI),
		corev1.ResourceMemory: *resource.NewQuantity(int64(machine.Totalram)*int64(machine.Unit), resource.BinarySI),
	}
	var err error
	if b.nodeName, err = os.Hostname(); err != nil {
		return nil, err
	}
	if b.runtime, err = runc.Open(filepath.Join(options.RunDir, "runc"), options.Network.ID); err != nil {
		return nil, err
	}
	if err := b.sweepSandboxes(); err != nil {
		return nil, err
	}
	if b.network, err = network.Open(options.Network); err != nil {
		return nil, err
	}
	b.closing, b.close = context.WithCancel(context.Background())
	b.warm.backend, b.warm.work = b, make(chan struct{}, 1)
	b.tasks.Go(b.warm.run)
	return b, nil
}

// Pods shows the instances. A prepared sandbox is not one yet.
func (b *Backend) Pods() *pods.View { return b.pods }

// Close removes the prepared sandboxes and the firewall rules. Every instance must have stopped.
func (b *Backend) Close() error {
	b.close()
	b.warm.dropAll()
	b.tasks.Wait()
	return errors.Join(b.runtime.Sweep(), b.sweepSandboxes(), b.network.Close())
}

func (b *Backend) sandboxesDir() string { return filepath.Join(b.options.RunDir, "instances") }

func (b *Backend) sweepSandboxes() error {
	if err := os.MkdirAll(b.sandboxesDir(), 0o700); err != nil {
		return err
	}
	left, err := os.ReadDir(b.sandboxesDir())
	for _, entry := range left {
		err = errors.Join(err, removeSandboxDir(filepath.Join(b.sandboxesDir(), entry.Name())))
	}
	if err != nil {
		return fmt.Errorf("removing the files of old instances: %w", err)
	}
	return nil
}
