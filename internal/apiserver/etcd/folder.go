package etcd

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"go.etcd.io/etcd/server/v3/storage/datadir"

	"rouse.dev/rouse/internal/disk"
)

const (
	// memberFolder is where etcd keeps everything, inside the folder that it is given.
	memberFolder = "member"
	// draftFolder holds a database in the making, which has no objects yet.
	draftFolder = "new"
)

// prepare leaves in dir a database that can start, and nothing of a start that was killed.
func prepare(ctx context.Context, dir string) error {
	if _, err := os.Lstat(filepath.Join(dir, memberFolder)); errors.Is(err, fs.ErrNotExist) {
		return create(ctx, dir)
	}
	// A defragmentation works on a copy of the database, which etcd never looks for again.
	// If the folder cannot be read, etcd says so.
	snap := datadir.ToSnapDir(dir)
	files, _ := os.ReadDir(snap)
	for _, file := range files {
		if strings.HasPrefix(file.Name(), "db.tmp") {
			if err := os.Remove(filepath.Join(snap, file.Name())); err != nil {
				return err
			}
		}
	}
	return nil
}

// create makes the database aside and moves it into place. etcd writes its log before the entry that
// makes it a voter, and one that ended between the two would wait for a leader at every later start.
func create(ctx context.Context, dir string) error {
	draft := filepath.Join(dir, draftFolder)
	if err := os.RemoveAll(draft); err != nil {
		return err
	}
	m, err := launch(ctx, draft, nil, usualLimits)
	if err != nil {
		return err
	}
	m.Stop()
	if err := context.Cause(m.failed); err != nil {
		return err
	}
	if err := os.Rename(filepath.Join(draft, memberFolder), filepath.Join(dir, memberFolder)); err != nil {
		return err
	}
	// A power cut must not undo the move once objects are stored, or the next start would clear them.
	return errors.Join(os.Remove(draft), disk.Sync(dir))
}
