//go:build linux

package runc

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"
)

func TestBothCgroupVersionsGiveTheSameReadings(t *testing.T) {
	folder := func(files map[string]string) string {
		dir := t.TempDir()
		for name, text := range files {
			if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
				t.Fatal(err)
			}
		}
		return dir
	}
	for version, g := range map[string]Cgroup{
		"hybrid": {
			"":        folder(map[string]string{"cpu.stat": "usage_usec 1\n"}),
			"cpu":     folder(map[string]string{"cpu.stat": "nr_periods 9\nnr_throttled 4\n"}),
			"cpuacct": folder(map[string]string{"cpuacct.usage": "1500000000\n"}),
			"memory": folder(map[string]string{
				"memory.usage_in_bytes": "1000\n",
				"memory.stat":           "inactive_file 1\ntotal_inactive_file 300\n",
				"memory.oom_control":    "oom_kill_disable 0\nunder_oom 0\noom_kill 1\n",
			}),
		},
		"v2": {"": folder(map[string]string{
			"cpu.stat":       "usage_usec 1500000\nnr_periods 9\nnr_throttled 4\n",
			"memory.current": "1000\n",
			"memory.stat":    "active_file 50\ninactive_file 300\n",
			"memory.events":  "oom 3\noom_kill 1\noom_group_kill 0\n",
		})},
	} {
		cpu, cpuErr := g.CPU()
		memory, memoryErr := g.WorkingSet()
		throttled, err := g.ThrottledPeriods()
		if err = errors.Join(cpuErr, memoryErr, err); err != nil || cpu != 1500*time.Millisecond || memory != 700 || throttled != 4 || !g.ranOutOfMemory() {
			t.Errorf("%s: CPU %v, memory %d, throttled %d, out of memory %t, error %v", version, cpu, memory, throttled, g.ranOutOfMemory(), err)
		}
	}
	if _, err := Cgroup(nil).WorkingSet(); err == nil {
		t.Error("a container without a cgroup has a working set")
	}
}
