package build

import (
	"context"
	"time"

	"rouse.dev/rouse/internal/disk"
)

// roomPace is how often a build is checked for having filled the disk. Its tools write as they please.
const roomPace = 250 * time.Millisecond

// whileRoom returns a context that also ends when the disk is full.
func (s *Store) whileRoom(ctx context.Context) (_ context.Context, unwatch func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	done := make(chan struct{})
	go func() {
		defer close(done)
		for ctx.Err() == nil {
			if err := s.Disk.Room(); err != nil {
				cancel(PlaceError{err})
			}
			select {
			case <-time.After(roomPace):
			case <-ctx.Done():
			}
		}
	}()
	return ctx, func() {
		cancel(nil)
		<-done
	}
}

// blameDisk has what failed for a lack of room tried again, for as long as that takes.
func (s *Store) blameDisk(err error) error {
	if disk.Exhausted(err) {
		return PlaceError{s.Disk.Explain(err)}
	}
	return err
}
