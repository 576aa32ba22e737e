//go:build linux

package runc

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const cgroupRoot = "/sys/fs/cgroup"

// parentCgroup returns the path, as runc takes it, under which the containers' cgroups go.
//
// They share one, so that together they cannot crowd out the gateway that feeds them. On v1 it is in
// the server's own cgroup. On v2 a cgroup with processes can have no limited children,
// and systemd takes controllers away from those that it has not delegated. So the server steps aside
// within a cgroup that is its own to divide, and otherwise makes one at the top.
func parentCgroup(name string) (string, error) {
	if !Unified() {
		return name, nil
	}
	listed, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return "", err
	}
	_, own, _ := strings.Cut(strings.TrimSpace(string(listed)), "0::")
	if !divisible(own) {
		return "/" + name, nil
	}
	if err := stepAside(cgroupRoot + own); err != nil {
		return "", fmt.Errorf("dividing the cgroup %s: %w", own, err)
	}
	return path.Join(own, name), nil
}

// divisible reports whether a cgroup is a container's whole view, or one that systemd has delegated.
func divisible(own string) bool {
	if own == "/" {
		_, err := os.Stat(cgroupRoot + "/cgroup.type") // the machine's real root has none
		return err == nil
	}
	mark := make([]byte, 1)
	n, err := unix.Getxattr(cgroupRoot+own, "trusted.delegate", mark)
	return err == nil && string(mark[:n]) == "1"
}

func stepAside(dir string) error {
	if err := os.MkdirAll(dir+"/server", 0o755); err != nil {
		return err
	}
	pids, err := os.ReadFile(dir + "/cgroup.procs")
	for pid := range strings.FieldsSeq(string(pids)) {
		if moved := os.WriteFile(dir+"/server/cgroup.procs", []byte(pid), 0); !errors.Is(moved, unix.ESRCH) {
			err = errors.Join(err, moved)
		}
	}
	return err
}

// weighParent is for v1, where the parent may compete with each of the machine's threads and not with
// their groups. It gets half a thread's weight for each core.
func weighParent(child Cgroup) {
	const threadShares = 1024
	if dir := child["cpu"]; dir != "" {
		shares := strconv.Itoa(threadShares * max(2, runtime.NumCPU()) / 2)
		if err := os.WriteFile(path.Join(path.Dir(dir), "cpu.shares"), []byte(shares), 0); err != nil {
			slog.Warn("cannot set the instances' share of the processor", "error", err)
		}
	}
}

// anticipateMove moves the server to the cgroup that it is in. After a quiet spell the kernel makes the first
// move wait for a grace period of some 10 ms, and this one lets that pass while runc is still starting.
func anticipateMove() {
	listed, _ := os.ReadFile("/proc/self/cgroup")
	mark, mount := ":freezer:", cgroupRoot+"/freezer"
	if Unified() {
		mark, mount = "0::", cgroupRoot
	}
	_, own, _ := strings.Cut(string(listed), mark)
	own, _, _ = strings.Cut(own, "\n")
	file, pid := path.Join(mount, own, "cgroup.procs"), strconv.Itoa(os.Getpid())
	if members, _ := os.ReadFile(file); slices.Contains(strings.Fields(string(members)), pid) {
		_ = os.WriteFile(file, []byte(pid), 0)
	}
}

// removeParent needs the containers to be gone.
func (r *Runtime) removeParent() error {
	if path.IsAbs(r.parent) {
		return removeCgroup(cgroupRoot + r.parent)
	}
	listed, err := os.ReadFile("/proc/self/cgroup")
	mounts, _ := filepath.Glob(cgroupRoot + "/*")
	for line := range strings.Lines(string(listed)) {
		own := strings.SplitN(strings.TrimSpace(line), ":", 3)[2]
		for _, mount := range mounts { // in a container, the mount itself may be the server's cgroup
			err = errors.Join(err, removeCgroup(path.Join(mount, own, r.parent)), removeCgroup(path.Join(mount, r.parent)))
		}
	}
	return err
}

func removeCgroup(dir string) error {
	children, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, child := range children {
		if child.IsDir() { // of a container whose record was lost
			err = errors.Join(err, os.Remove(path.Join(dir, child.Name())))
		}
	}
	return errors.Join(err, os.Remove(dir))
}
