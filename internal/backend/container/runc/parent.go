//go:build linux

package runc

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// A parent is the cgroup that the containers share, so that together they cannot crowd out the gateway
// that feeds them, or leave the server without memory or threads.
type parent struct {
	path   string // as a runtime takes it
	memory int64
	server membership
}

// openParent puts it in the server's own cgroup on v1. On v2 a cgroup with processes can have no limited
// children, and systemd takes controllers away from those that it has not delegated. So the server steps
// aside within a cgroup that is its own to divide, and otherwise makes one at the top.
func openParent(name string, memory int64) (*parent, error) {
	server, err := membershipOf("self")
	if err != nil {
		return nil, err
	}
	p := &parent{path: name, memory: memory, server: server}
	switch own := server[""]; {
	case !Unified():
	case !divisible(own):
		p.path = "/" + name
	default:
		p.path, server[""] = path.Join(own, name), path.Join(own, "server")
		if err := stepAside(cgroupRoot+own, cgroupRoot+server[""]); err != nil {
			return nil, fmt.Errorf("dividing the cgroup %s: %w", own, err)
		}
	}
	return p, nil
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

func stepAside(from, to string) error {
	if err := os.MkdirAll(to, 0o755); err != nil {
		return err
	}
	pids, err := members(from)
	for _, pid := range pids {
		if moved := os.WriteFile(to+"/cgroup.procs", []byte(strconv.Itoa(pid)), 0); !errors.Is(moved, unix.ESRCH) {
			err = errors.Join(err, moved)
		}
	}
	return err
}

// cgroupOf finds the cgroups that a runtime has made for a container, wherever it has put them. It leaves
// out those that do not bear the container's name, which may be the server's own.
func (p *parent) cgroupOf(pid int, id string) Cgroup {
	found := Cgroup{}
	listed, _ := membershipOf(strconv.Itoa(pid))
	for controller, cgroup := range listed {
		if above, _, ok := strings.Cut(cgroup, id); ok && strings.HasSuffix(above, "/"+path.Base(p.path)+"/") {
			if dir := p.server.folder(controller, above+id); dir != "" {
				found[controller] = dir
			}
		}
	}
	return found
}

// bound sets the limits of a container's parent. Its files exist only once a runtime has made a child.
func (p *parent) bound(child Cgroup) {
	set := func(file string, value int64) error {
		dir, err := child.folderOf(file)
		if err != nil {
			return err
		}
		return os.WriteFile(path.Join(path.Dir(dir), file), []byte(strconv.FormatInt(value, 10)), 0)
	}
	err := set("pids.max", machineTasks()/2)
	if Unified() {
		err = errors.Join(err, set("memory.max", cmp.Or(p.memory, 1<<62)))
		_ = set("memory.swap.max", 0) // a kernel without swap has no such file
	} else {
		// Here the parent may compete with each of the machine's threads and not with their groups. It
		// gets half a thread's weight for each core.
		const threadShares = 1024
		err = errors.Join(err, set("memory.limit_in_bytes", cmp.Or(p.memory, -1)), set("cpu.shares", int64(threadShares*max(2, runtime.NumCPU())/2)))
	}
	if err != nil {
		slog.Warn("cannot limit the containers, which may so take all of the machine: check that it has the cpu, memory and pids cgroups, and that the runtime uses them", "error", err)
	}
}

// machineTasks returns how many processes and threads the machine can have.
func machineTasks() int64 {
	most := int64(1 << 22) // on any Linux
	for _, name := range []string{"pid_max", "threads-max"} {
		text, _ := os.ReadFile("/proc/sys/kernel/" + name)
		if n, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64); err == nil {
			most = min(most, n)
		}
	}
	return most
}

// anticipateMove moves the server to the cgroup that it is in. After a quiet spell the kernel makes the first
// move wait for a grace period of some 10 ms, and this one lets that pass while runc is still starting.
func anticipateMove() {
	controller := "freezer"
	if Unified() {
		controller = ""
	}
	server, _ := membershipOf("self")
	dir := path.Join(mountOf(controller), server[controller])
	if pids, _ := members(dir); slices.Contains(pids, os.Getpid()) {
		_ = os.WriteFile(dir+"/cgroup.procs", []byte(strconv.Itoa(os.Getpid())), 0)
	}
}

// folders returns those of the parent and of all within it, the outer ones first.
func (p *parent) folders() (all []string) {
	var tops []string
	for controller, own := range p.server {
		// Runtimes differ in where a relative path begins.
		tops = append(tops, path.Join(mountOf(controller), p.path))
		if !path.IsAbs(p.path) {
			tops = append(tops, path.Join(mountOf(controller), own, p.path))
		}
	}
	slices.Sort(tops)
	for _, top := range slices.Compact(tops) {
		_ = fs.WalkDir(os.DirFS(top), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				all = append(all, path.Join(top, name))
			}
			return nil
		})
	}
	return all
}

// kill needs no help from a runtime, which may be gone, have lost its record, or not expect a frozen container.
func (p *parent) kill() {
	for _, dir := range p.folders() {
		pids, _ := members(dir)
		for _, pid := range pids {
			_ = unix.Kill(pid, unix.SIGKILL)
		}
	}
	for _, dir := range p.folders() {
		if state, _ := os.ReadFile(dir + "/freezer.state"); len(state) > 0 { // on v1 no signal reaches a frozen process
			_ = os.WriteFile(dir+"/freezer.state", []byte("THAWED"), 0)
		}
	}
}

// remove needs the containers to be gone.
func (p *parent) remove() (err error) {
	for _, dir := range slices.Backward(p.folders()) {
		if failure := unix.Rmdir(dir); failure != nil && !errors.Is(failure, unix.ENOENT) {
			err = errors.Join(err, fmt.Errorf("%s: %w", dir, failure))
		}
	}
	return err
}
