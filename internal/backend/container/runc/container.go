//go:build linux

package runc

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"rouse.dev/rouse/internal/probe"
)

// execGrace is how long runc may take to end once its command's time is up.
const execGrace = 5 * time.Second

// A Container is one run of a program. It must be removed.
type Container struct {
	// Stdout and Stderr end when the program and its children have. They must be read.
	Stdout, Stderr *os.File

	runtime    *Runtime
	id, bundle string
	process    *process
	fifo       *os.File

	findCgroup sync.Once
	cgroup     Cgroup
	freezer    freezer
}

// An Exit is how a program ended.
type Exit struct {
	// Code is 128 plus the signal's number for a program that a signal ended.
	Code int
	// OutOfMemory says that the kernel killed a process at the container's memory limit.
	OutOfMemory bool
}

// Release lets the parked process become the program. That process waits to open a pipe for
// writing, so opening the other end is all that `runc start` would do, 11 ms later.
func (c *Container) Release() (err error) {
	path := filepath.Join(c.runtime.root, c.id, "exec.fifo")
	if c.fifo, err = os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0); err != nil {
		return fmt.Errorf("starting the program: %w", err)
	}
	return os.Remove(path) // runc takes its absence to mean that the container runs
}

// Alive reports whether the container's first process has not ended.
func (c *Container) Alive() bool { return c.process.alive() }

// Ending reports whether the first process has ended, or has been killed while it was frozen.
func (c *Container) Ending() bool { return c.process.killed() || !c.Alive() }

// Wait returns when the program has ended. It may be called once.
func (c *Container) Wait() Exit {
	code := c.process.wait()
	return Exit{Code: code, OutOfMemory: code != 0 && c.Cgroup().ranOutOfMemory()}
}

// Terminate asks the program to end.
func (c *Container) Terminate(signal unix.Signal) {
	// The kernel drops a signal to a container's first process if it has no handler. Such a program
	// means to die of it, and would otherwise stay for the whole grace period.
	if !c.process.handles(signal) {
		signal = unix.SIGKILL
	}
	c.process.signal(signal)
}

// Kill ends the program and all of its children.
func (c *Container) Kill() {
	c.process.signal(unix.SIGKILL)
	_ = c.Thaw() // on cgroup v1 not even that signal reaches a frozen process
}

// Exec runs a command in the container, and returns an error unless it exits with 0 before ctx ends.
func (c *Container) Exec(ctx context.Context, args []string) error {
	pidFile, err := os.CreateTemp(c.bundle, "exec")
	if err != nil {
		return err
	}
	_ = pidFile.Close()
	defer func() { _ = os.Remove(pidFile.Name()) }()
	// runc is left to reap the command: an orphan would keep the container from ever ending.
	lasting, killRunc := context.WithCancel(context.WithoutCancel(ctx))
	defer killRunc()
	command := c.runtime.command(lasting, append([]string{"exec", "--pid-file", pidFile.Name(), c.id}, args...)...)
	done := make(chan error, 1)
	go func() { done <- run(command) }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
	}
	// runc also waits for a process that has left the command's group and still holds its output.
	defer time.AfterFunc(execGrace, killRunc).Stop()
	return errors.Join(ctx.Err(), killWhenKnown(pidFile.Name(), done))
}

// Listening returns the TCP ports on which something listens in the container's network.
func (c *Container) Listening() []uint16 { return probe.Listening(c.process.path("net")) }

// Remove kills the program if need be, and removes its cgroups and files. Wait must have returned,
// or not have been called.
func (c *Container) Remove() error {
	if c.process != nil {
		c.Kill()
		c.process.wait()
		c.process.close()
	}
	var err error
	if _, statErr := os.Stat(filepath.Join(c.runtime.root, c.id)); statErr == nil {
		// With --force runc first sleeps for 100 ms, which a restart's requests would wait out.
		if c.process == nil || c.runtime.delete(c.id) != nil {
			err = c.runtime.delete("--force", c.id)
		}
	}
	for _, file := range []*os.File{c.Stdout, c.Stderr, c.fifo, c.freezer.file} {
		_ = file.Close()
	}
	return errors.Join(err, os.RemoveAll(c.bundle))
}
