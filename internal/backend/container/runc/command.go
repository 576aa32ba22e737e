//go:build linux

package runc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"
)

const (
	// commandTimeout bounds a runtime's command, which for runc takes some 50 ms.
	commandTimeout = time.Minute
	// maxOutput bounds what is kept of a command's output.
	maxOutput = 4 << 10
)

// do runs a command that no caller can cancel.
func (r *Runtime) do(args ...string) error {
	ctx, cancel := context.WithTimeout(context.Background(), commandTimeout)
	defer cancel()
	if err := run(r.command(ctx, args...)); err != nil {
		return fmt.Errorf("%s %s: %w", filepath.Base(r.program), strings.Join(args, " "), err)
	}
	return nil
}

func (r *Runtime) command(ctx context.Context, args ...string) *exec.Cmd {
	command := exec.CommandContext(ctx, r.program, append([]string{"--root", r.root}, args...)...)
	command.Env = []string{}                                  // runc acts on systemd's variables
	command.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // Ctrl-C is for the server alone
	command.WaitDelay = time.Second
	if !r.foreign() {
		command.Env = []string{"GOMAXPROCS=1"} // the parked process inherits it, and is a quarter of a MiB smaller
	}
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

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxOutput-len(*h))]...)
	return len(p), nil
}

// lastLogged returns a runtime's own words for a failure, if it left any.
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
