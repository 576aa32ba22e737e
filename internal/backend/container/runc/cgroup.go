//go:build linux

package runc

import (
	"cmp"
	"encoding/json"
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

// Cgroup is empty if runc's record cannot be read, and each of its methods then fails.
func (c *Container) Cgroup() Cgroup {
	c.findCgroup.Do(func() {
		var state struct {
			Paths Cgroup `json:"cgroup_paths"`
		}
		text, _ := os.ReadFile(filepath.Join(c.runtime.root, c.id, "state.json"))
		if json.Unmarshal(text, &state) == nil {
			c.cgroup = state.Paths
		}
	})
	return c.cgroup
}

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

func (g Cgroup) ranOutOfMemory() bool {
	file := "memory.events"
	if g["memory"] != "" {
		file = "memory.oom_control"
	}
	kills, _ := g.read(file, "oom_kill")
	return kills > 0
}

// read returns the number after a key, or with no key the file's only number.
func (g Cgroup) read(file, key string) (int64, error) {
	controller, _, _ := strings.Cut(file, ".")
	dir := cmp.Or(g[controller], g[""])
	if dir == "" {
		return 0, fmt.Errorf("the container has no %s cgroup", controller)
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
