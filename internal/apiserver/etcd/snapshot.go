package etcd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/server/v3/storage/backend"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/mvcc"
	"go.etcd.io/etcd/server/v3/storage/schema"
)

// leap takes a restored database past the revisions that its original may have reached. A client that
// has one of those is then told to list again, where it would otherwise miss changes.
const leap = 1 << 30

// A Snapshot is the database at one moment. It must be closed.
type Snapshot interface {
	Size() int64
	io.WriterTo
	io.Closer
}

// Snapshot has every write that has been acknowledged. Later ones go on while it is open.
func (m *Member) Snapshot() Snapshot {
	m.mapping.RLock()
	return snapshot{m.etcd.Server.Backend().Snapshot(), m}
}

type snapshot struct {
	backend.Snapshot
	member *Member
}

func (s snapshot) Close() error {
	defer s.member.mapping.RUnlock()
	return s.Snapshot.Close()
}

// Restore moves the file of a Snapshot into dir, and makes it the database of a new member there.
func Restore(ctx context.Context, file, dir string) error {
	err := errors.Join(detach(file), os.MkdirAll(datadir.ToSnapDir(dir), 0o700))
	if err == nil {
		err = os.Rename(file, datadir.ToBackendFileName(dir))
	}
	if err != nil {
		return fmt.Errorf("restoring the objects: %w", err)
	}
	m, err := launch(ctx, dir, nil, usualLimits)
	if err != nil {
		return fmt.Errorf("restoring the objects: %w", err)
	}
	m.Stop()
	return context.Cause(m.failed)
}

// detach removes what ties a database to its member's log.
func detach(file string) error {
	db, err := bbolt.Open(file, 0o600, &bbolt.Options{NoFreelistSync: true})
	if err != nil {
		return err
	}
	return errors.Join(db.Update(func(tx *bbolt.Tx) error {
		meta, keys := tx.Bucket(schema.Meta.Name()), tx.Bucket(schema.Key.Name())
		if meta == nil || keys == nil {
			return errors.New("it is no database of etcd's")
		}
		var latest int64
		last, _ := keys.Cursor().Last()
		for _, revision := range [][]byte{last, meta.Get(schema.ScheduledCompactKeyName)} {
			if len(revision) >= len(mvcc.NewRevBytes()) {
				latest = max(latest, mvcc.BytesToRev(revision).Main)
			}
		}
		// etcd's revision is never below that of its last compaction.
		next := mvcc.RevToBytes(mvcc.Revision{Main: latest + leap}, mvcc.NewRevBytes())
		return errors.Join(meta.Put(schema.ScheduledCompactKeyName, next), meta.Put(schema.FinishedCompactKeyName, next),
			meta.Delete(schema.MetaConsistentIndexKeyName), tx.DeleteBucket(schema.Members.Name()), tx.DeleteBucket(schema.MembersRemoved.Name()))
	}), db.Close())
}
