package etcd

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	pb "go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/storage/schema"
)

// limits are a Member's, in a form that tests can shorten.
type limits struct {
	// history is how long a replaced version is kept, and pace how often the database is looked at.
	history, pace time.Duration
	// size bounds the bytes in use. The file is written anew when waste bytes, and half of it, are not.
	size, waste int64
}

var usualLimits = limits{history: 5 * time.Minute, pace: 30 * time.Second, size: 2 << 30, waste: 32 << 20}

// Room returns an API error unless the disk and the database can take more from users. It stands in for
// etcd's quota, which would also refuse the writes that a deletion needs.
func (m *Member) Room(ctx context.Context) error {
	if err := m.guard.Room(); err != nil {
		return refusal(err)
	}
	within := func() bool { return m.etcd.Server.Backend().SizeInUse() < m.limits.size }
	if !within() {
		m.dropHistory(ctx)
	}
	if !within() {
		return refusal(fmt.Errorf("the server's database has reached its limit of %d MiB: delete objects, such as old revisions or large ConfigMaps, and it takes writes again", m.limits.size>>20))
	}
	return nil
}

// dropHistory compacts up to the present. Watchers that are behind then list again.
func (m *Member) dropHistory(ctx context.Context) {
	m.compacting.Lock()
	defer m.compacting.Unlock()
	if now := m.etcd.Server.KV().Rev(); now > m.compacted {
		if _, err := m.client.Compact(ctx, now, clientv3.WithCompactPhysical()); err == nil {
			m.compacted = now
		}
	}
	m.settle()
}

// settle brings the count of bytes in use up to date. Pages count as free only from a commit after the one
// that let go of them, and with no write etcd makes none.
func (m *Member) settle() {
	backend := m.etcd.Server.Backend()
	tx := backend.BatchTx()
	tx.LockOutsideApply()
	tx.UnsafeCreateBucket(schema.Meta)
	tx.Unlock()
	backend.ForceCommit()
}

// disarm lifts the alarm that etcd's quota has raised under an earlier release.
func (m *Member) disarm(ctx context.Context) error {
	for _, alarm := range m.etcd.Server.Alarms() {
		if alarm.Alarm == pb.AlarmType_NOSPACE {
			if _, err := m.etcd.Server.Alarm(ctx, &pb.AlarmRequest{Action: pb.AlarmRequest_DEACTIVATE, MemberID: alarm.MemberID, Alarm: alarm.Alarm}); err != nil {
				return err
			}
		}
	}
	return nil
}

// tend gives the disk back what compactions have freed, until ctx ends. An idle member has nothing to give.
func (m *Member) tend(ctx context.Context) {
	ticker := time.NewTicker(m.limits.pace)
	defer ticker.Stop()
	for settled := m.etcd.Server.KV().FirstRev(); ; {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		_ = m.guard.Room() // which refills the reserve
		if first := m.etcd.Server.KV().FirstRev(); first != settled {
			settled = first
			m.settle()
		}
		if err := m.defragment(); err != nil {
			slog.Warn("cannot shrink the database, and will try again", "error", err)
		}
	}
}

// defragment holds up the API while it copies what is in use.
func (m *Member) defragment() error {
	backend := m.etcd.Server.Backend()
	used := backend.SizeInUse()
	if backend.Size()-used < max(m.limits.waste, used) || !m.mapping.TryLock() {
		return nil
	}
	defer m.mapping.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.guard.Spare(used+used/4+slack) != nil {
		return nil
	}
	if err := m.etcd.Server.Defragment(); err != nil {
		return err
	}
	m.credit = 0 // its blocks have gone with the old file
	_ = m.renewLocked(baseCost)
	return nil
}
