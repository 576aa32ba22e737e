//go:build linux

package runc

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// adopted has the number of each container's first process, whose exit code is its container's to take.
var adopted sync.Map

// reapOrphans waits for the helpers of a runtime that have ended. They become the server's children, as
// containers do, and each would keep a process number for good.
func reapOrphans() {
	session, _ := unix.Getsid(0)
	lists, _ := filepath.Glob("/proc/self/task/*/children")
	for _, list := range lists {
		children, _ := os.ReadFile(list)
		for field := range strings.FieldsSeq(string(children)) {
			pid, err := strconv.Atoi(field)
			if _, awaited := adopted.Load(pid); awaited || err != nil {
				continue
			}
			// A command that the server runs is in its session, and in its group or a new one.
			itsSession, _ := unix.Getsid(pid)
			if group, _ := unix.Getpgid(pid); itsSession != session || group != pid && group != unix.Getpgrp() {
				_, _ = unix.Wait4(pid, nil, unix.WNOHANG, nil)
			}
		}
	}
}
