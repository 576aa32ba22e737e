// Package process runs instances as plain processes of the server's user, on Linux and macOS.
//
// It isolates nothing. It runs functions on the host's toolchains, gives them a clean environment
// and a port of their own, and sees to it that they end with the server.
package process

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"rouse.dev/rouse/internal/backend/machine"
	"rouse.dev/rouse/internal/backend/supervise"
	"rouse.dev/rouse/internal/disk"
)

const loopback = "127.0.0.1"

// A Backend is the processes of one server.
type Backend struct {
	*supervise.Fleet
	options supervise.Options
	meter   machine.Meter
	// Nothing is written to alive. The kernel closes it when the server ends, and lifeline then ends too.
	lifeline, alive *os.File
}

// Open removes the files that an earlier run has left.
func Open(options supervise.Options) (_ *Backend, err error) {
	b := &Backend{options: options}
	if err := errors.Join(disk.RemoveTree(b.dir()), os.MkdirAll(b.dir(), 0o700)); err != nil {
		return nil, fmt.Errorf("removing the files of old instances: %w", err)
	}
	if b.lifeline, b.alive, err = os.Pipe(); err != nil {
		return nil, err
	}
	if b.Fleet, err = supervise.NewFleet(b, options, loopback); err != nil {
		return nil, errors.Join(err, b.alive.Close(), b.lifeline.Close())
	}
	return b, nil
}

// Close removes the prepared sandboxes. Every instance must have stopped, and every workshop be closed.
func (b *Backend) Close() error {
	b.Fleet.Close()
	return errors.Join(b.alive.Close(), b.lifeline.Close(), disk.RemoveTree(b.dir()))
}

// Refuse returns the error for an image that is not a toolchain of the host.
func Refuse(image string) error {
	return fmt.Errorf("%s needs containers, and the server has process isolation: run `sudo rouse up` on Linux with runc, or deploy the source with `rouse deploy PATH`", image)
}

func (b *Backend) dir() string { return filepath.Join(b.options.RunDir, "processes") }
