//go:build linux

package container

import (
	"errors"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/backend/container/network"
	"rouse.dev/rouse/internal/backend/container/runc"
	"rouse.dev/rouse/internal/backend/supervise"
	"rouse.dev/rouse/internal/probe"
)

// A program is a container of runc's, as a supervisor wants it.
type program struct {
	*runc.Container
	slot     *slot
	revision *servingv1.RevisionSpec
}

var _ supervise.Freezable = (*program)(nil)

func (p *program) Output() (stdout, stderr io.Reader) { return p.Stdout, p.Stderr }
func (p *program) Wait() supervise.Exit               { return supervise.Exit(p.Container.Wait()) }

func (p *program) Terminate() {
	if p.Alive() {
		p.Container.Terminate(stopSignal(p.slot.root.StopSignal))
	}
}

// stopSignal reads an image's STOPSIGNAL: a number, or a name with or without its SIG.
func stopSignal(text string) unix.Signal {
	number, err := strconv.Atoi(text)
	if err != nil {
		number = int(unix.SignalNum("SIG" + strings.TrimPrefix(strings.ToUpper(text), "SIG")))
	}
	if number < 1 || number > 64 {
		return unix.SIGTERM
	}
	return unix.Signal(number)
}

func (p *program) NotListening() string {
	wanted, _ := p.revision.Port()
	others := slices.DeleteFunc(p.Listening(), func(port uint16) bool { return port == uint16(wanted) || network.IsOwnPort(port) })
	if len(p.revision.Containers) > 1 { // they may be another's
		others = nil
	}
	return probe.NotListening(uint16(wanted), others)
}

func (p *program) TerminationMessage() []byte {
	file, err := os.Open(p.slot.terminationLog())
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	written, _ := io.ReadAll(io.LimitReader(file, backend.MaxLastWords))
	return written
}

func (p *program) Usage() (backend.Usage, error) {
	cpu, cpuErr := p.Cgroup().CPU()
	memory, err := p.Cgroup().WorkingSet()
	return backend.Usage{CPU: cpu, Memory: memory}, errors.Join(cpuErr, err)
}

func (p *program) RefusedTasks() int64 { return p.Cgroup().RefusedTasks() }

func (p *program) Throttled() (time.Duration, error) {
	periods, err := p.Cgroup().ThrottledPeriods()
	return time.Duration(periods) * cpuPeriod * time.Microsecond, err
}
