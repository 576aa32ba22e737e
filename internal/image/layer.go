package image

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sync/errgroup"

	"rouse.dev/rouse/internal/disk"
)

const (
	// MaxSize bounds an archive, and each layer, once decompressed.
	MaxSize = 32 << 30
	// parallelLayers is how many layers of one image are fetched at once.
	parallelLayers = 3
	// emptyLayer stands in for the layers of an image that has none.
	emptyLayer = "empty"
)

var errTooLarge = fmt.Errorf("it holds more than the limit of %d GiB; make it smaller", MaxSize>>30)

// hold keeps Prune away from the layers of src until release is called.
func (s *Store) hold(src source) (release func()) {
	count := func(n int) {
		s.mu.Lock()
		defer s.mu.Unlock()
		for _, id := range src.config.RootFS.DiffIDs {
			if s.held[id.Hex] += n; s.held[id.Hex] == 0 {
				delete(s.held, id.Hex)
			}
		}
	}
	count(1)
	return func() { count(-1) }
}

// unpack puts the layers of src on disk. The caller holds them until the record is in the index.
func (s *Store) unpack(ctx context.Context, src source) (*record, error) {
	if err := src.check(); err != nil {
		return nil, err
	}
	c := src.config.Config
	rec := &record{
		Entrypoint: c.Entrypoint, Cmd: c.Cmd, Env: c.Env,
		User: c.User, WorkingDir: c.WorkingDir, StopSignal: c.StopSignal,
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallelLayers)
	for i, id := range slices.Backward(src.config.RootFS.DiffIDs) {
		// Overlayfs refuses a folder given twice, and the upper copy hides all of the lower.
		if slices.Contains(rec.Layers, id.Hex) {
			continue
		}
		rec.Layers = append(rec.Layers, id.Hex)
		group.Go(func() error {
			if err := s.ensureLayer(ctx, id.Hex, src.layers[i]); err != nil {
				return fmt.Errorf("layer %.12s: %w", id.Hex, err)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if len(rec.Layers) == 0 {
		rec.Layers = []string{emptyLayer}
	}
	for _, id := range rec.Layers {
		rec.Size += treeSize(s.layerDir(id))
	}
	rec.Added = s.now().UTC()
	return rec, nil
}

// ensureLayer writes a layer unless it is on disk. Of several images that bring it, one tries at a
// time, and the failure of one does not count against the next.
func (s *Store) ensureLayer(ctx context.Context, id string, open func() (io.ReadCloser, error)) error {
	done := make(chan struct{})
	for {
		s.mu.Lock()
		other, busy := s.unpacking[id]
		if !busy {
			s.unpacking[id] = done
		}
		s.mu.Unlock()
		if !busy {
			break
		}
		select {
		case <-other:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.unpacking, id)
		close(done)
	}()
	if _, err := os.Stat(s.layerDir(id)); err == nil {
		return nil
	}

	if err := s.Disk.Room(); err != nil {
		return err
	}
	tmp, err := os.MkdirTemp(s.tmpDir(), "layer-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(tmp) }()
	blob, err := open()
	if err != nil {
		return err
	}
	defer func() { _ = blob.Close() }()
	sum, err := extract(contextReader{ctx, blob}, tmp, s.Disk)
	if err != nil {
		return explainLayer(s.Disk.Explain(err))
	}
	if sum != id {
		return errors.New("its content does not match its digest; build the image again")
	}
	if err := os.Chmod(tmp, 0o755); err != nil {
		return err
	}
	if err := disk.SyncTree(tmp); err != nil {
		return err
	}
	return os.Rename(tmp, s.layerDir(id))
}

// treeSize adds up the files under dir, for display; what it cannot read counts as nothing.
func treeSize(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			if info, err := d.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}
