package machine

import (
	"time"

	"github.com/prometheus/procfs"
)

// tick is the unit of the times in /proc, on every architecture that Go has.
const tick = 10 * time.Millisecond

func readGroups() (usages, error) {
	all, err := procfs.AllProcs()
	groups := usages{}
	for _, process := range all {
		if stat, err := process.Stat(); err == nil { // or it has ended
			ticks := int(stat.UTime+stat.STime) + stat.CUTime + stat.CSTime
			groups.add(stat.PID, stat.PGRP, time.Duration(ticks)*tick, int64(stat.ResidentMemory()))
		}
	}
	return groups, err
}
