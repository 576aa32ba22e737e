package supervise

import "rouse.dev/rouse/internal/backend"

var _ backend.Measured = (*instance)(nil)

func (i *instance) Usage() (total backend.Usage, ok bool) {
	for index := range i.running {
		c := i.running[index].Load()
		if c == nil {
			return backend.Usage{}, false
		}
		used, err := (*c).Usage()
		if err != nil {
			return backend.Usage{}, false
		}
		total.CPU += used.CPU
		total.Memory += used.Memory
	}
	return total, true
}
