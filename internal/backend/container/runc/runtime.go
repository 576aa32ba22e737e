//go:build linux

// Package runc runs containers with runc, or with another OCI runtime that has its command line.
//
// A container is made in two steps. Create does everything slow and leaves a small process parked
// before the program's exec. Release lets it go on, and with runc starts no other process to do so.
package runc

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
)

// Options describe the containers of one server.
type Options struct {
	// Dir gets the runtimes' state.
	Dir string
	// ID goes into the names of cgroups.
	ID string
	// Runtimes are the absolute paths of those beside runc, by name.
	Runtimes map[string]string
	// Memory is the most that all containers use together, in bytes. Zero is no limit.
	Memory int64
}

// A Host is the runtimes of one server.
type Host struct {
	id       string
	others   string // has a folder for each runtime but runc
	parent   *parent
	runtimes map[string]*Runtime
}

// A Runtime is a program and the folder of its state.
type Runtime struct {
	host          *Host
	program, root string
	// records has a link to the program for each container, as a runtime's own state may have any
	// form. It is empty for runc.
	records string
	bound   sync.Once
}

// foreign reports whether nothing may be assumed of the runtime but its command line.
func (r *Runtime) foreign() bool { return r.records != "" }

// Find checks that this process can run containers, and returns the path of runc.
func Find() (string, error) {
	if os.Geteuid() != 0 {
		return "", errors.New("running containers needs root: run this command again with sudo")
	}
	program, err := exec.LookPath("runc")
	if err != nil {
		return "", errors.New("runc is not on PATH, and containers need it: install it, for example with `apt install runc`")
	}
	return program, nil
}

// Try checks, beyond Find, that runc runs and that this root may make namespaces, which the root
// of an ordinary container may not.
func Try() error {
	program, err := Find()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	command := exec.CommandContext(ctx, program, "--version")
	command.SysProcAttr = &syscall.SysProcAttr{Cloneflags: unix.CLONE_NEWNS | unix.CLONE_NEWNET}
	if err := run(command); err != nil {
		return fmt.Errorf("%s does not run in namespaces of its own (%s): reinstall it, or if Rouse is in a container, make that privileged",
			program, strings.TrimSuffix(err.Error(), ": "))
	}
	return nil
}

// Open ends the containers that an earlier run has left.
func Open(options Options) (*Host, error) {
	program, err := Find()
	if err != nil {
		return nil, err
	}
	// A container outlives the runc that made it. This makes it our child, whose exit code we can have.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("becoming the containers' parent: %w", err)
	}
	h := &Host{id: options.ID, others: filepath.Join(options.Dir, "runtimes")}
	h.runtimes = map[string]*Runtime{"": {host: h, program: program, root: filepath.Join(options.Dir, "runc")}}
	for name, program := range options.Runtimes {
		h.runtimes[name] = h.other(name, program)
	}
	if err := os.MkdirAll(h.runtimes[""].root, 0o700); err != nil {
		return nil, err
	}
	if h.parent, err = openParent("rouse-"+options.ID, options.Memory); err != nil {
		return nil, err
	}
	return h, h.Sweep()
}

func (h *Host) other(name, program string) *Runtime {
	return &Runtime{host: h, program: program, root: filepath.Join(h.others, name, "state"), records: filepath.Join(h.others, name, "containers")}
}

// Runtime returns runc for the empty name, and nil for one that is not listed.
func (h *Host) Runtime(name string) *Runtime { return h.runtimes[name] }

// Create makes a container in the folder bundle, and parks it. It sets the spec's root and cgroup.
// The spec is kept in the folder private. Both folders go with the container.
func (r *Runtime) Create(bundle, private string, root Root, makeSpec func(*Rootfs) (*specs.Spec, error)) (*Container, error) {
	c := &Container{runtime: r, id: "rouse-" + r.host.id + "-" + strings.ToLower(rand.Text()[:10]), bundle: bundle, private: private}
	if err := os.MkdirAll(private, 0o700); err != nil {
		return nil, err
	}
	var moving sync.WaitGroup
	defer moving.Wait()
	moving.Go(anticipateMove)
	err := withRootfs(bundle, root, func(rootfs *Rootfs) error {
		spec, err := makeSpec(rootfs)
		if err != nil {
			return err
		}
		spec.Root.Path = rootfs.path
		spec.Linux.CgroupsPath = filepath.Join(r.host.parent.path, c.id)
		config, err := json.Marshal(spec)
		if err != nil {
			return err
		}
		file := filepath.Join(private, "config.json")
		if err := errors.Join(os.WriteFile(file, config, 0o600), os.Symlink(file, filepath.Join(bundle, "config.json"))); err != nil {
			return err
		}
		return c.create()
	})
	if err != nil {
		return nil, errors.Join(err, c.Remove())
	}
	r.bound.Do(func() { r.host.parent.bound(c.cgroup) })
	return c, nil
}

func (c *Container) create() error {
	var ends [2]*os.File
	for i, reader := range []**os.File{&c.Stdout, &c.Stderr} {
		var err error
		if *reader, ends[i], err = os.Pipe(); err != nil {
			return err
		}
		defer func() { _ = ends[i].Close() }()
	}
	if c.runtime.foreign() {
		if err := errors.Join(os.MkdirAll(c.runtime.root, 0o700), os.MkdirAll(c.runtime.records, 0o700), os.Symlink(c.runtime.program, c.record())); err != nil {
			return err
		}
	}
	// No caller can cancel this: a runc that is killed half-way leaves cgroups that nothing records.
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	pidFile, logFile := filepath.Join(c.bundle, "pid"), filepath.Join(c.bundle, "runc.log")
	command := c.runtime.command(ctx, "--log", logFile, "--log-format", "json", "create", "--bundle", c.bundle, "--pid-file", pidFile, c.id)
	command.Stdout, command.Stderr = ends[0], ends[1]
	if err := command.Run(); err != nil {
		return lastLogged(logFile, err)
	}
	text, err := os.ReadFile(pidFile)
	if err != nil {
		return err
	}
	pid, err := strconv.Atoi(string(text))
	if err != nil {
		return fmt.Errorf("reading the runtime's pid file: %w", err)
	}
	c.cgroup = c.runtime.host.parent.cgroupOf(pid, c.id)
	c.process, err = adopt(pid)
	return err
}
