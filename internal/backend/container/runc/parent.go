//go:build linux

package runc

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strings"

	"golang.org/x/sys/unix"
)

const cgroupRoot = "/sys/fs/cgroup"

// parentCgroup returns the path, as runc takes it, under which the containers' cgroups go.
//
// On v1 that is the server's own cgroup. On v2 a cgroup with processes can have no limited children,
// and systemd takes controllers away from those that it has not delegated. So the server steps aside
// within a cgroup that is its own to divide, and otherwise makes one at the top.
func parentCgroup(name string) (string, error) {
	if !Unified() {
		return "", nil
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

// removeParent needs the containers to be gone.
func (r *Runtime) removeParent() error {
	if r.parent == "" {
		return nil
	}
	children, err := os.ReadDir(cgroupRoot + r.parent)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, child := range children {
		if child.IsDir() { // of a container whose record was lost
			err = errors.Join(err, os.Remove(path.Join(cgroupRoot, r.parent, child.Name())))
		}
	}
	return errors.Join(err, os.Remove(cgroupRoot+r.parent))
}
