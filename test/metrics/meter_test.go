package main

import (
	"os"
	"path/filepath"
	"testing"
	"time"
)

// A machine has one version of cgroups, so the cluster's tests never read the other.
func TestMeterReadsBothVersionsOfCgroups(t *testing.T) {
	const cgroup = "node2/kubepods/burstable/pod1234/abcd/"
	for version, steps := range map[string][2]map[string]string{
		"v1": {{
			"cpuacct/" + cgroup + "cpuacct.usage":        "1000000000\n",
			"memory/" + cgroup + "memory.usage_in_bytes": "5000\n",
			"memory/" + cgroup + "memory.stat":           "inactive_file 1\ntotal_inactive_file 2000\n",
		}, {"cpuacct/" + cgroup + "cpuacct.usage": "1500000000\n"}},
		"v2": {{
			"cgroup.controllers":      "cpu memory\n",
			cgroup + "cpu.stat":       "usage_usec 1000000\nuser_usec 7\n",
			cgroup + "memory.current": "5000\n",
			cgroup + "memory.stat":    "anon 1\ninactive_file 2000\n",
		}, {cgroup + "cpu.stat": "usage_usec 1500000\nuser_usec 7\n"}},
	} {
		t.Run(version, func(t *testing.T) {
			root, start := t.TempDir(), time.Now()
			writeFiles(t, root, steps[0])
			m := newMeter(root)
			m.sample(start)
			if _, _, ok := m.usage("abcd"); ok {
				t.Error("one reading gave a rate")
			}
			writeFiles(t, root, steps[1])
			m.sample(start.Add(2 * time.Second))
			if r, memory, ok := m.usage("abcd"); !ok || r.nanocores != 250e6 || memory != 3000 {
				t.Errorf("got %d nanocores, %d bytes, %v; want a quarter of a core and 3000 bytes", r.nanocores, memory, ok)
			}
		})
	}
}

func writeFiles(t *testing.T, root string, files map[string]string) {
	for name, text := range files {
		file := filepath.Join(root, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(text), 0o644); err != nil {
			t.Fatal(err)
		}
	}
}
