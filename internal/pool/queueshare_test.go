package pool

import (
	"errors"
	"testing"
)

func TestAFloodedEventQueueLeavesRoomForTheNext(t *testing.T) {
	s := NewSet(Unlimited)
	defer s.Close(t.Context())
	const share = MaxQueuedBytes / 4 * 3
	leave, err := s.EnterQueue("flooded", share)
	_, over := s.EnterQueue("flooded", 1)
	leaveOther, other := s.EnterQueue("other", 1<<20)
	if err != nil || !errors.Is(over, ErrCrowded) || other != nil {
		t.Fatalf("the share: %v; past it: %v; another queue: %v", err, over, other)
	}
	leave()
	leaveOther()
	if len(s.queues.held) != 0 || s.requests.used.Load() != 0 || s.queuedBytes.used.Load() != 0 {
		t.Error("something is still counted")
	}
}
