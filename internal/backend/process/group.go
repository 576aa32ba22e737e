package process

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"rouse.dev/rouse/internal/workload"
)

// watchdog kills its own group when its input ends, which is when the server does, however it does.
const watchdog = `trap '' HUP INT TERM TTIN TTOU; read -r _; kill -s KILL 0`

// A command is what to run, and where.
type command struct {
	args, env []string
	dir       string
}

// A group is a program and its children, led by a watchdog. That is there before the program, so no
// moment is unguarded, and is reaped last, so no signal reaches a group that has been given its number.
type group struct {
	leader, program *exec.Cmd

	mu     sync.Mutex
	reaped bool
}

func (b *Backend) start(c command, stdout, stderr *os.File) (*group, error) {
	path, err := c.lookPath()
	if err != nil {
		return nil, err
	}
	g := &group{leader: exec.Command("/bin/sh", "-c", watchdog, "rouse-watchdog")}
	g.leader.Stdin, g.leader.Env, g.leader.Dir, g.leader.SysProcAttr = b.lifeline, []string{}, "/", &syscall.SysProcAttr{Setpgid: true}
	if err := g.leader.Start(); err != nil {
		return nil, err
	}
	g.program = &exec.Cmd{
		Path: path, Args: c.args, Env: c.env, Dir: c.dir, Stdout: stdout, Stderr: stderr,
		SysProcAttr: &syscall.SysProcAttr{Setpgid: true, Pgid: g.id()},
	}
	if err := g.program.Start(); err != nil {
		g.end()
		return nil, err
	}
	return g, nil
}

// lookPath searches the command's PATH, where os/exec would search the server's.
func (c command) lookPath() (string, error) {
	if strings.Contains(c.args[0], "/") {
		return c.args[0], nil
	}
	list := workload.ParseEnv(c.env)["PATH"]
	for _, dir := range filepath.SplitList(list) {
		if !filepath.IsAbs(dir) {
			dir = filepath.Join(c.dir, dir)
		}
		if path, err := exec.LookPath(filepath.Join(dir, c.args[0])); err == nil {
			return path, nil
		}
	}
	return "", fmt.Errorf("%q is not in %s: check the command", c.args[0], list)
}

func (g *group) id() int { return g.leader.Process.Pid }

func (g *group) signal(signal syscall.Signal) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if !g.reaped {
		_ = syscall.Kill(-g.id(), signal)
	}
}

func (g *group) kill() {
	g.signal(syscall.SIGKILL)
	_ = g.program.Process.Kill() // it may have left the group
}

// wait returns the program's exit code once it has ended, and kills what it leaves behind.
func (g *group) wait() int {
	defer g.end()
	exit, failed := errors.AsType[*exec.ExitError](g.program.Wait())
	if !failed {
		return 0
	}
	if status := exit.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal())
	}
	return exit.ExitCode()
}

func (g *group) end() {
	g.signal(syscall.SIGKILL)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.reaped = true
	_ = g.leader.Wait()
}
