//go:build linux

package runc

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// A process is a child held by a pidfd, so that waiting takes no thread and a signal cannot reach
// another process that has been given its number.
type process struct {
	pid    int
	pidfd  *os.File
	reaped bool
	code   int
}

func adopt(pid int) (*process, error) {
	fd, err := unix.PidfdOpen(pid, unix.PIDFD_NONBLOCK)
	if err != nil {
		return nil, fmt.Errorf("watching the container, which needs Linux 5.10 or later: %w", err)
	}
	p := &process{pid: pid, pidfd: os.NewFile(uintptr(fd), "pidfd")}
	adopted.Store(pid, p)
	return p, nil
}

func (p *process) wait() int {
	raw, err := p.pidfd.SyscallConn()
	if p.reaped || err != nil {
		return p.code
	}
	_ = raw.Read(func(uintptr) bool {
		var status unix.WaitStatus
		pid, err := unix.Wait4(p.pid, &status, unix.WNOHANG, nil)
		p.code = status.ExitStatus()
		if status.Signaled() {
			p.code = 128 + int(status.Signal())
		}
		return pid == p.pid || err != nil
	})
	p.reaped = true
	return p.code
}

func (p *process) alive() (alive bool) {
	p.control(func(fd int) {
		ended, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0)
		alive = ended < 1
	})
	return alive
}

func (p *process) signal(signal unix.Signal) {
	p.control(func(fd int) { _ = unix.PidfdSendSignal(fd, signal, nil, 0) })
}

func (p *process) control(do func(fd int)) {
	if raw, err := p.pidfd.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { do(int(fd)) })
	}
}

func (p *process) close() {
	adopted.CompareAndDelete(p.pid, p) // its number may be another's by now
	_ = p.pidfd.Close()
}

func (p *process) path(file string) string { return "/proc/" + strconv.Itoa(p.pid) + "/" + file }

var signalMask = regexp.MustCompile(`(?m)^Sig(?:Blk|Ign|Cgt):\s+([0-9a-f]{16})$`)

var pendingMask = regexp.MustCompile(`ShdPnd:\s+([0-9a-f]{16})`)

func (p *process) killed() bool {
	status, _ := os.ReadFile(p.path("status"))
	match := pendingMask.FindSubmatch(status)
	return match != nil && hasSignal(match[1], unix.SIGKILL)
}

func hasSignal(hex []byte, signal unix.Signal) bool {
	mask, _ := strconv.ParseUint(string(hex), 16, 64)
	return mask&(1<<(signal-1)) != 0
}

// handles reports whether the process catches, blocks, ignores or waits for a signal. In doubt it does.
func (p *process) handles(signal unix.Signal) bool {
	// An init such as tini sits in sigtimedwait, which shows the signals as unblocked while it waits.
	waits := func() bool {
		call, err := os.ReadFile(p.path("syscall"))
		return err != nil || strings.HasPrefix(string(call), strconv.Itoa(unix.SYS_RT_SIGTIMEDWAIT)+" ")
	}
	waited := waits()
	status, err := os.ReadFile(p.path("status"))
	for _, match := range signalMask.FindAllSubmatch(status, -1) {
		if hasSignal(match[1], signal) {
			return true
		}
	}
	return err != nil || waited || waits()
}

// killWhenKnown kills the process that runc will name in pidFile with its children, and waits for runc to end.
func killWhenKnown(pidFile string, done <-chan error) error {
	poll := time.NewTicker(10 * time.Millisecond)
	defer poll.Stop()
	for {
		select {
		case err := <-done:
			return err
		case <-poll.C:
		}
		text, _ := os.ReadFile(pidFile)
		if pid, err := strconv.Atoi(string(text)); err == nil && pid > 1 {
			_ = unix.Kill(-pid, unix.SIGKILL) // runc has made it the leader of a group
			<-done
			return nil
		}
	}
}
