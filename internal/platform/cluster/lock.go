package cluster

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

var errOutOfTouch = errors.New("the API server has been away for too long to trust the caches")

// A watchfulLock ends a replica that does not lead when the API server stays away, as the leader ends
// itself. Its watches would otherwise back off for a minute, and it could lead from what it had before.
type watchfulLock struct {
	resourcelock.Interface
	end       context.CancelCauseFunc
	awaySince time.Time // only the election's goroutine uses it
}

func (l *watchfulLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	record, raw, err := l.Interface.Get(ctx)
	if err == nil || apierrors.IsNotFound(err) {
		l.awaySince = time.Time{}
	} else if l.awaySince.IsZero() {
		l.awaySince = time.Now()
	} else if time.Since(l.awaySince) > renewDeadline-leaseRetry {
		l.end(errOutOfTouch)
	}
	return record, raw, err
}
