//go:build linux

// Package isolate moves a test or a benchmark into network and mount namespaces of its own, so
// that the servers it starts touch neither the machine's links nor its firewall.
package isolate

import (
	"errors"
	"os"
	"os/exec"
	"runtime"
	"syscall"

	"github.com/vishvananda/netlink"
)

const marker = "ROUSE_ISOLATED"

// Inside reports whether this process was started by Rerun.
func Inside() bool { return os.Getenv(marker) != "" }

// Rerun runs this program again in new namespaces, and returns its exit status. It needs root.
func Rerun(env ...string) (int, error) {
	runtime.LockOSThread() // the death signal comes when the parent thread ends
	defer runtime.UnlockOSThread()
	cmd := exec.Command("/proc/self/exe", os.Args[1:]...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	cmd.Env = append(append(os.Environ(), marker+"=1"), env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	err := cmd.Run()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		return exit.ExitCode(), nil
	}
	return 0, err
}

// RaiseLoopback makes a new namespace usable.
func RaiseLoopback() error {
	loopback, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	return netlink.LinkSetUp(loopback)
}
