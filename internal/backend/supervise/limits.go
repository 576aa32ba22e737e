package supervise

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// MaxTasks keeps a container that leaks threads or processes from using up those of the others.
	MaxTasks = 4096
	// DefaultScratch is the disk, in bytes, of a container that names no limit.
	DefaultScratch = 2 << 30

	// The pause between two looks at a disk is lookRest times as long as the last has taken, within these bounds.
	minLookPause, maxLookPause = 2 * time.Second, 30 * time.Second
	lookRest                   = 20
)

const noMemoryLeft = "the memory for all containers ran out, and it held the most: use less, or raise `rouse up --max-memory`"

var atTaskLimit = fmt.Sprintf("was refused a process or a thread, of which a container may have %d", MaxTasks)

// KeepLooking calls look now and then, and returns its first error, or nil once ctx has ended. After
// each look it calls rest, which may block.
func KeepLooking(ctx context.Context, look func() error, rest func()) error {
	for pause := minLookPause; ; rest() {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(pause):
		}
		began := time.Now()
		if err := look(); err != nil {
			return err
		}
		pause = min(max(lookRest*time.Since(began), minLookPause), maxLookPause)
	}
}

// watchLimits returns the supervisor of a container that has passed a limit on disk, and the rest of a
// sentence about it; or nil once ctx has ended. It has no timer while the instance is frozen.
func (i *instance) watchLimits(ctx context.Context, s Bounded, all []*supervisor) (*supervisor, string) {
	serving := all[len(all)-len(i.running):]
	refused := make([]int64, len(serving))
	err := KeepLooking(ctx, func() error {
		for index, v := range serving {
			if c := i.running[index].Load(); c != nil {
				before := refused[index]
				if refused[index] = (*c).RefusedTasks(); refused[index] > before {
					v.warnOfTasks()
				}
			}
		}
		return s.Overrun()
	}, func() { i.ifAwake(ctx, func() {}) })
	if culprit, ok := errors.AsType[ContainerError](err); ok {
		return all[culprit.Index], culprit.Error()
	}
	return nil, ""
}
