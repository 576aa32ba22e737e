package socket

import (
	"sync"
	"syscall"
)

const maxCapacity = 48_000

// Capacity returns how many connections of clients the process may hold, and how many to programs. The two
// leave a quarter of its descriptors to everything else.
var Capacity = sync.OnceValue(func() int {
	var limit syscall.Rlimit // which Go has raised to the hard one
	if syscall.Getrlimit(syscall.RLIMIT_NOFILE, &limit) != nil {
		return maxCapacity
	}
	return capacityOf(limit.Cur)
})

func capacityOf(descriptors uint64) int { return int(min(descriptors/8*3, maxCapacity)) }
