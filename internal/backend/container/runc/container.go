//go:build linux

package runc

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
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

	runtime             *Runtime
	id, bundle, private string
	process             *process
	fifo                *os.File
	cgroup              Cgroup
	freezer             freezer
}

// An Exit is how a program ended.
type Exit struct {
	// Code is 128 plus the signal's number for a program that a signal ended.
	Code int
	// OutOfMemory says that the kernel killed a process for want of memory.
	OutOfMemory bool
	// AtMemoryLimit says that the limit was the container's own.
	AtMemoryLimit bool
	// OutOfTasks says that the program has failed, and had been refused a process or a thread.
	OutOfTasks bool
}

// record is a file that exists for as long as the runtime may know the container.
func (c *Container) record() string {
	return filepath.Join(cmp.Or(c.runtime.records, c.runtime.root), c.id)
}

// Release lets the parked process become the program. That of runc waits to open a pipe for
// writing, so opening the other end is all that `runc start` would do, 11 ms later.
func (c *Container) Release() (err error) {
	if c.runtime.foreign() {
		return c.runtime.do("start", c.id)
	}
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
	exit := Exit{Code: c.process.wait()}
	if exit.Code != 0 {
		exit.OutOfMemory, exit.OutOfTasks = c.cgroup.ranOutOfMemory(), c.cgroup.RefusedTasks() > 0
		exit.AtMemoryLimit = exit.OutOfMemory && c.cgroup.reachedMemoryLimit()
	}
	return exit
}

// Terminate asks the program to end.
func (c *Container) Terminate(signal unix.Signal) {
	// The kernel drops a signal to a container's first process if it has no handler. Such a program
	// means to die of it, and would otherwise stay for the whole grace period.
	switch {
	case !c.process.handles(signal):
		c.process.signal(unix.SIGKILL)
	case c.runtime.foreign(): // the process may be a sandbox around the program
		_ = c.runtime.do("kill", c.id, strconv.Itoa(int(signal)))
	default:
		c.process.signal(signal)
	}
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
	if c.runtime.foreign() {
		defer reapOrphans()
	}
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
	if c.runtime.foreign() {
		reapOrphans() // or the runtime may wait for them to go
		defer reapOrphans()
	}
	var err error
	if _, statErr := os.Lstat(c.record()); statErr == nil {
		// With --force runc first sleeps for 100 ms, which a restart's requests would wait out.
		if c.process == nil || c.runtime.do("delete", c.id) != nil {
			err = c.runtime.do("delete", "--force", c.id)
		}
		if c.runtime.foreign() && (err == nil || c.process == nil) { // it may not know one that it has failed to make
			err = os.Remove(c.record())
		}
	}
	for _, file := range []*os.File{c.Stdout, c.Stderr, c.fifo, c.freezer.file} {
		_ = file.Close()
	}
	return errors.Join(err, os.RemoveAll(c.bundle), os.RemoveAll(c.private))
}
