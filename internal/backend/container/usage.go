//go:build linux

package container

import "rouse.dev/rouse/internal/backend"

var _ backend.Measured = (*instance)(nil)

func (i *instance) Usage() (total backend.Usage, ok bool) {
	for index := range i.running {
		c := i.running[index].Load()
		if c == nil {
			return backend.Usage{}, false
		}
		cpu, cpuErr := c.Cgroup().CPU()
		memory, memoryErr := c.Cgroup().WorkingSet()
		if cpuErr != nil || memoryErr != nil {
			return backend.Usage{}, false
		}
		total.CPU += cpu
		total.Memory += memory
	}
	return total, true
}
