//go:build linux

package runc

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// Unified reports whether the machine has cgroup v2 alone.
func Unified() bool {
	var fs unix.Statfs_t
	return unix.Statfs(cgroupRoot, &fs) == nil && fs.Type == unix.CGROUP2_SUPER_MAGIC
}

// A Cgroup is a container's folders, by controller. On v2 there is one, under the empty name.
type Cgroup map[string]string

// Cgroup is empty if the runtime has not made the one that it was asked for. Each of its methods then fails.
func (c *Container) Cgroup() Cgroup { return c.cgroup }

// CPU returns the time spent so far.
func (g Cgroup) CPU() (time.Duration, error) {
	if g["cpuacct"] != "" {
		spent, err := g.read("cpuacct.usage", "")
		return time.Duration(spent), err
	}
	spent, err := g.read("cpu.stat", "usage_usec")
	return time.Duration(spent) * time.Microsecond, err
}

// WorkingSet returns the bytes in use without the file cache that the kernel would drop first,
// which is the kubelet's measure of memory.
func (g Cgroup) WorkingSet() (int64, error) {
	file, key := "memory.current", "inactive_file"
	if g["memory"] != "" {
		file, key = "memory.usage_in_bytes", "total_inactive_file"
	}
	used, usedErr := g.read(file, "")
	inactive, err := g.read("memory.stat", key)
	return max(used-inactive, 0), errors.Join(usedErr, err)
}

// ThrottledPeriods returns the number of periods in which the container has used up its quota.
func (g Cgroup) ThrottledPeriods() (int64, error) { return g.read("cpu.stat", "nr_throttled") }

// RefusedTasks returns how often the container could not have another process or thread.
func (g Cgroup) RefusedTasks() int64 {
	refused, _ := g.read("pids.events", "max")
	return refused
}

// Processes returns the numbers that the container's processes have on the host.
func (g Cgroup) Processes() []int {
	dir, err := g.folderOf("pids")
	if err != nil {
		return nil
	}
	pids, _ := members(dir)
	return pids
}

func members(dir string) (pids []int, err error) {
	text, err := os.ReadFile(filepath.Join(dir, "cgroup.procs"))
	for field := range strings.FieldsSeq(string(text)) {
		if pid, _ := strconv.Atoi(field); pid > 0 { // one of another namespace is listed as 0
			pids = append(pids, pid)
		}
	}
	return pids, err
}

func (g Cgroup) ranOutOfMemory() bool {
	file := "memory.events"
	if g["memory"] != "" {
		file = "memory.oom_control"
	}
	kills, _ := g.read(file, "oom_kill")
	return kills > 0
}

func (g Cgroup) reachedMemoryLimit() bool {
	file, key := "memory.events", "max"
	if g["memory"] != "" {
		file, key = "memory.failcnt", ""
	}
	times, _ := g.read(file, key)
	return times > 0
}

// folderOf returns the folder that has one of a controller's files.
func (g Cgroup) folderOf(file string) (string, error) {
	controller, _, _ := strings.Cut(file, ".")
	if dir := cmp.Or(g[controller], g[""]); dir != "" {
		return dir, nil
	}
	return "", fmt.Errorf("the container has no %s cgroup", controller)
}

// read returns the number after a key, or with no key the file's only number.
func (g Cgroup) read(file, key string) (int64, error) {
	dir, err := g.folderOf(file)
	if err != nil {
		return 0, err
	}
	text, err := os.ReadFile(filepath.Join(dir, file))
	if err != nil {
		return 0, err
	}
	for line := range strings.Lines(string(text)) {
		if fields := strings.Fields(line); len(fields) > 0 && (key == "" || fields[0] == key) {
			return strconv.ParseInt(fields[len(fields)-1], 10, 64)
		}
	}
	return 0, fmt.Errorf("%s has no value for %q", file, key)
}
