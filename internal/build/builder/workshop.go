package builder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"rouse.dev/rouse/internal/backend"
)

// A workshop runs each step as a process group. The Pod is its isolation, and has the function's variables.
type workshop struct {
	net.Dialer
	dir string
	env []string
}

func openWorkshop(work, code, cache string) (backend.Workshop, error) {
	home, tmp := filepath.Join(work, "home"), filepath.Join(work, "tmp")
	env := backend.WorkshopEnv(code, cache, home, tmp)
	return &workshop{dir: code, env: env}, errors.Join(os.MkdirAll(home, 0o700), os.MkdirAll(tmp, 0o700))
}

func (w *workshop) Run(ctx context.Context, args, env []string, output io.Writer) error {
	command := exec.CommandContext(ctx, args[0], args[1:]...)
	command.Dir, command.Stdout, command.Stderr = w.dir, output, output
	command.Env = slices.Concat(command.Environ(), w.env, env)
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	command.Cancel = func() error { return syscall.Kill(-command.Process.Pid, syscall.SIGKILL) }
	command.WaitDelay = time.Second // a tool's daemon may hold the output open
	if err := command.Start(); err != nil {
		return fmt.Errorf("%w: %w", backend.ErrNoStart, err)
	}
	err := command.Wait()
	_ = command.Cancel()
	if command.ProcessState == nil {
		return fmt.Errorf("was lost: %w", err)
	}
	switch status := command.ProcessState.Sys().(syscall.WaitStatus); {
	case command.ProcessState.Success():
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("was stopped: %w", context.Cause(ctx))
	case status.Signaled():
		return fmt.Errorf("exited with code %d", 128+status.Signal())
	default:
		return fmt.Errorf("exited with code %d", status.ExitStatus())
	}
}

func (*workshop) Close() {}
