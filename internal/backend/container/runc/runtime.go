//go:build linux

// Package runc runs containers with the runc program.
//
// A container is made in two steps. Create does everything slow and leaves a small process parked
// before the program's exec. Release lets it go on, and starts no other process to do so.
package runc

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"
)

const (
	// commandTimeout bounds a runc command, which takes some 50 ms.
	commandTimeout = time.Minute
	// maxOutput bounds what is kept of a command's output.
	maxOutput = 4 << 10
	sweepers  = 4
)

// A Runtime is the runc program and the folder of its state.
type Runtime struct {
	program, root, id string
	parent            string // of the containers' cgroups
	weigh             sync.Once
}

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

// Open ends the containers that an earlier run left in root. The id goes into the names of cgroups.
func Open(root, id string) (*Runtime, error) {
	program, err := Find()
	if err != nil {
		return nil, err
	}
	// A container outlives the runc that made it. This makes it our child, whose exit code we can have.
	if err := unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0); err != nil {
		return nil, fmt.Errorf("becoming the containers' parent: %w", err)
	}
	if err := os.MkdirAll(root, 0o700); err != nil {
		return nil, err
	}
	r := &Runtime{program: program, root: root, id: id}
	if r.parent, err = parentCgroup("rouse-" + id); err != nil {
		return nil, err
	}
	return r, r.Sweep()
}

// Sweep kills and removes every container.
func (r *Runtime) Sweep() error {
	left, err := os.ReadDir(r.root)
	if err != nil {
		return err
	}
	var group errgroup.Group
	group.SetLimit(sweepers)
	for _, entry := range left {
		group.Go(func() error {
			err := r.delete("--force", entry.Name())
			// runc does not sync its record, so a power cut can leave one that it cannot read.
			if state, _ := os.ReadFile(filepath.Join(r.root, entry.Name(), "state.json")); err != nil && !json.Valid(state) {
				return os.RemoveAll(filepath.Join(r.root, entry.Name()))
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	if err := r.removeParent(); err != nil {
		slog.Warn("cannot remove the instances' cgroup", "error", err)
	}
	return nil
}

// Create makes a container in the folder bundle, and parks it. It sets the spec's root and cgroup.
func (r *Runtime) Create(bundle string, root Root, makeSpec func(*Rootfs) (*specs.Spec, error)) (*Container, error) {
	c := &Container{runtime: r, id: "rouse-" + r.id + "-" + strings.ToLower(rand.Text()[:10]), bundle: bundle}
	var moving sync.WaitGroup
	defer moving.Wait()
	moving.Go(anticipateMove)
	err := withRootfs(bundle, root, func(rootfs *Rootfs) error {
		spec, err := makeSpec(rootfs)
		if err != nil {
			return err
		}
		spec.Root.Path = rootfs.path
		spec.Linux.CgroupsPath = filepath.Join(r.parent, c.id)
		config, err := json.Marshal(spec)
		if err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(bundle, "config.json"), config, 0o600); err != nil {
			return err
		}
		return c.create()
	})
	if err != nil {
		return nil, errors.Join(err, c.Remove())
	}
	r.weigh.Do(func() { weighParent(c.Cgroup()) })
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
		return fmt.Errorf("reading runc's pid file: %w", err)
	}
	c.process, err = adopt(pid)
	return err
}

// lastLogged returns runc's own words for a failure, if it left any.
func lastLogged(logFile string, failure error) error {
	log, _ := os.ReadFile(logFile)
	for line := range bytes.Lines(log) {
		var entry struct{ Level, Msg string }
		if json.Unmarshal(line, &entry) == nil && entry.Level == "error" {
			failure = errors.New(strings.NewReplacer(
				"runc create failed: ", "", "unable to start container process: ", "", "error during container init: ", "",
			).Replace(entry.Msg))
		}
	}
	return failure
}

// delete takes runc's flags and then the container's ID.
func (r *Runtime) delete(args ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	if err := run(r.command(ctx, append([]string{"delete"}, args...)...)); err != nil {
		return fmt.Errorf("removing the container %s: %w", args[len(args)-1], err)
	}
	return nil
}

func (r *Runtime) command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, r.program, append([]string{"--root", r.root}, args...)...)
	command.Env = []string{}                                  // runc acts on systemd's variables
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C is for the server alone
	command.WaitDelay = time.Second
	return command
}

// run puts the start of a failed command's output in its error.
func run(command *exec.Cmd) error {
	var output head
	command.Stdout, command.Stderr = &output, &output
	if err := command.Run(); err != nil {
		return fmt.Errorf("%w: %s", err, bytes.TrimSpace(output))
	}
	return nil
}

// head keeps the first bytes written to it.
type head []byte

var _ io.Writer = (*head)(nil)

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxOutput-len(*h))]...)
	return len(p), nil
}
