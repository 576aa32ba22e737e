package process

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"syscall"
	"time"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/backend/supervise"
)

// strayGrace is how long output is read after a program's end. Only a process that has left the
// group can hold it open for so long.
const strayGrace = 5 * time.Second

// A program is one run of a command.
type program struct {
	backend *Backend
	command command
	port    port // the zero value unless it gets requests

	group          *group
	stdout, stderr *os.File
}

func (p *program) Release() (err error) {
	var ends [2]*os.File
	for i, reader := range []**os.File{&p.stdout, &p.stderr} {
		if *reader, ends[i], err = os.Pipe(); err != nil {
			return err
		}
		defer func() { _ = ends[i].Close() }()
	}
	p.group, err = p.backend.start(p.command, ends[0], ends[1])
	return err
}

func (p *program) Wait() supervise.Exit {
	code := p.group.wait()
	for _, stream := range []*os.File{p.stdout, p.stderr} {
		_ = stream.SetReadDeadline(time.Now().Add(strayGrace))
	}
	return supervise.Exit{Code: code}
}

func (p *program) Output() (stdout, stderr io.Reader) { return p.stdout, p.stderr }
func (p *program) Terminate()                         { p.group.signal(syscall.SIGTERM) }
func (p *program) Kill()                              { p.group.kill() }
func (p *program) TerminationMessage() []byte         { return nil }
func (p *program) Usage() (backend.Usage, error)      { return p.backend.meter.Group(p.group.id()) }
func (p *program) Throttled() (time.Duration, error)  { return 0, errors.ErrUnsupported }
func (p *program) RefusedTasks() int64                { return 0 }

func (p *program) NotListening() string {
	return fmt.Sprintf("does not listen on port %d: make it listen on $PORT, which under process isolation differs at each start", p.port.number)
}

func (p *program) Exec(ctx context.Context, args []string) error {
	probe := &program{backend: p.backend, command: command{args, p.command.env, p.command.dir}}
	defer func() { _ = probe.Remove() }()
	var output head
	if err := supervise.RunStep(ctx, ctx, probe, &output); err != nil {
		return fmt.Errorf("%s %w: %s", args[0], err, bytes.TrimSpace(output))
	}
	return nil
}

func (p *program) Remove() error {
	p.port.release()
	_, _ = p.stdout.Close(), p.stderr.Close()
	return nil
}

// head keeps the first bytes written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), backend.MaxLastWords-len(*h))]...)
	return len(p), nil
}
