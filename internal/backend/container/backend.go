//go:build linux

// Package container runs instances as containers on this machine.
//
// An instance lives in a sandbox: a network namespace, volumes, and a parked process for each
// container. So a wake has only to release a sandbox that was prepared, or to thaw an instance's cgroups.
package container

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"rouse.dev/rouse/internal/backend/container/hostroot"
	"rouse.dev/rouse/internal/backend/container/network"
	"rouse.dev/rouse/internal/backend/container/runc"
	"rouse.dev/rouse/internal/backend/supervise"
	"rouse.dev/rouse/internal/image"
)

// maxCreates bounds the runc commands that make containers at one time. In a burst, more would
// finish no sooner and would delay the first.
const maxCreates = 4

// Options are what the backend needs from the platform.
type Options struct {
	supervise.Options
	// DataDir is the server's folder, which no toolchain may bring into a container.
	DataDir string
	Network network.Options
	Images  *image.Store
	// Runtimes are the absolute paths of the OCI runtimes beside runc, by runtimeClassName.
	Runtimes map[string]string
	// Memory is the most that all containers use together, in bytes. Zero is no limit.
	Memory int64
	// Internal, if not nil, lets instances call services.
	Internal Internal
}

// Internal is the way from an instance to the services.
type Internal = network.Internal

// A Backend is the containers of one server.
type Backend struct {
	*supervise.Fleet
	options  Options
	runtimes *runc.Host
	network  *network.Host
	roots    *hostroot.Store
	files    filesBudget
	creates  chan struct{}
	tidying  sync.WaitGroup // what workshops leave, so that no build waits for its removal

	mu        sync.Mutex
	workshops map[*workshop]struct{} // those that are open
}

// Open removes what an earlier run has left, and adopts nothing.
func Open(options Options) (_ *Backend, err error) {
	b := &Backend{options: options, creates: make(chan struct{}, maxCreates), workshops: map[*workshop]struct{}{}}
	if b.runtimes, err = runc.Open(runc.Options{Dir: options.RunDir, ID: options.Network.ID, Runtimes: options.Runtimes, Memory: options.Memory}); err != nil {
		return nil, err
	}
	if err := b.sweepSandboxes(); err != nil {
		return nil, err
	}
	if b.roots, err = hostroot.Open(filepath.Join(options.RunDir, "roots"), options.DataDir); err != nil {
		return nil, err
	}
	if err := b.mountMemoryDir(); err != nil {
		return nil, err
	}
	if b.network, err = network.Open(options.Network); err != nil {
		return nil, errors.Join(err, b.unmountMemoryDir())
	}
	if b.Fleet, err = supervise.NewFleet(b, options.Options, b.network.Machine().String()); err != nil {
		return nil, errors.Join(err, b.unmountMemoryDir(), b.network.Close())
	}
	return b, nil
}

// Close removes what is asleep, and the firewall rules. Every other instance must have stopped,
// and every workshop be closed.
func (b *Backend) Close() error {
	b.Fleet.Close()
	b.tidying.Wait()
	return errors.Join(b.runtimes.Sweep(), b.sweepSandboxes(), b.unmountMemoryDir(), b.roots.Close(), b.network.Close())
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
