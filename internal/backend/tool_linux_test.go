package backend_test

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

func init() {
	moreVerbs["unshare"] = func(string) (string, error) { return "unshared", unix.Unshare(0) } // changes nothing
	moreVerbs["fork"] = fork
	moreVerbs["fill"] = func(object string) (string, error) { return fill(object, false) }
	moreVerbs["hide"] = func(object string) (string, error) { return fill(object, true) }
}

var filled []*os.File

// fill takes PATH,MEBIBYTES, and keeps the file open.
func fill(object string, nameless bool) (string, error) {
	path, size, _ := strings.Cut(object, ",")
	mebibytes, err := strconv.Atoi(size)
	file, openErr := os.OpenFile(path, os.O_CREATE|os.O_WRONLY, 0o644)
	if nameless {
		err = errors.Join(err, os.Remove(path))
	}
	if err := errors.Join(err, openErr); err != nil {
		return "", err
	}
	filled = append(filled, file)
	_, err = file.Write(make([]byte, mebibytes<<20))
	return "filled", err
}

// fork has so many children at one time. They end at once, and count until they are waited for.
func fork(object string) (string, error) {
	wanted, err := strconv.Atoi(object)
	var children []int
	for len(children) < wanted && err == nil {
		pid, _, errno := unix.RawSyscall(unix.SYS_CLONE, uintptr(unix.SIGCHLD), 0, 0)
		switch {
		case errno != 0:
			err = errno
		case pid == 0:
			unix.RawSyscallNoError(unix.SYS_EXIT, 0, 0, 0)
		default:
			children = append(children, int(pid))
		}
	}
	for _, pid := range children {
		// A call that Go knows of might make it want another thread, which it would die for lack of.
		unix.RawSyscallNoError(unix.SYS_WAIT4, uintptr(pid), 0, 0)
	}
	return fmt.Sprint("forked ", len(children)), err
}
