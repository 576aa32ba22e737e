package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// A layout says where one version of cgroups keeps its figures.
type layout struct {
	cpuDir, cpuFile, cpuKey            string
	cpuUnit                            time.Duration
	memoryDir, memoryFile, inactiveKey string
}

var (
	v1 = layout{
		cpuDir: "cpuacct", cpuFile: "cpuacct.usage", cpuUnit: time.Nanosecond,
		memoryDir: "memory", memoryFile: "memory.usage_in_bytes", inactiveKey: "total_inactive_file",
	}
	v2 = layout{
		cpuFile: "cpu.stat", cpuKey: "usage_usec", cpuUnit: time.Microsecond,
		memoryFile: "memory.current", inactiveKey: "inactive_file",
	}
)

// A reading is a container's CPU time at one moment, and its rate since the reading before.
type reading struct {
	cgroup    string
	at        time.Time
	cpu       time.Duration
	window    time.Duration // zero in a container's first reading
	nanocores int64
}

// A meter keeps the latest reading of each container, by its ID.
type meter struct {
	layout
	root     string
	readings atomic.Pointer[map[string]reading]
}

func newMeter(root string) *meter {
	m := &meter{layout: v1, root: root}
	if _, err := os.Stat(filepath.Join(root, "cgroup.controllers")); err == nil {
		m.layout = v2
	}
	m.readings.Store(&map[string]reading{})
	return m
}

// sample renews all readings. Containers may end at any point in it, so errors only skip them.
func (m *meter) sample(now time.Time) {
	before, after := *m.readings.Load(), map[string]reading{}
	top := filepath.Join(m.root, m.cpuDir)
	_ = fs.WalkDir(os.DirFS(top), ".", func(cgroup string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() || !strings.HasPrefix(filepath.Base(filepath.Dir(cgroup)), "pod") {
			return nil
		}
		if used, ok := readNumber(filepath.Join(top, cgroup, m.cpuFile), m.cpuKey); ok {
			r := reading{cgroup: cgroup, at: now, cpu: time.Duration(used) * m.cpuUnit}
			if last, ok := before[entry.Name()]; ok {
				r.window = now.Sub(last.at)
				r.nanocores = int64(float64(r.cpu-last.cpu) / r.window.Seconds())
			}
			after[entry.Name()] = r
		}
		return fs.SkipDir
	})
	m.readings.Store(&after)
}

// usage gives a container's latest reading and its present working set in bytes. It reports false
// for a container that has ended, or that is too young to have a rate.
func (m *meter) usage(id string) (reading, int64, bool) {
	r := (*m.readings.Load())[id]
	if r.window == 0 {
		return r, 0, false
	}
	dir := filepath.Join(m.root, m.memoryDir, r.cgroup)
	total, ok := readNumber(filepath.Join(dir, m.memoryFile), "")
	inactive, _ := readNumber(filepath.Join(dir, "memory.stat"), m.inactiveKey)
	return r, max(total-inactive, 0), ok
}

// readNumber reads the number that follows key on a line of file, or with no key the file's only number.
func readNumber(file, key string) (int64, bool) {
	text, _ := os.ReadFile(file)
	for line := range strings.Lines(string(text)) {
		if rest, ok := strings.CutPrefix(line, key); ok {
			if n, err := strconv.ParseInt(strings.TrimSpace(rest), 10, 64); err == nil {
				return n, true
			}
		}
	}
	return 0, false
}
