package image

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/google/go-containerregistry/pkg/name"

	"rouse.dev/rouse/internal/disk"
)

// PruneGrace is how long an image is safe from Prune after Resolve, Get or Load has handed it out.
// It covers the time that the caller needs to record its use.
const PruneGrace = 30 * time.Second

// ErrHeld is Prune's error during a Hold.
var ErrHeld = errors.New("a backup is copying the images; prune again when it has ended")

// Hold keeps every image until release is called.
func (s *Store) Hold() (release func()) {
	count := func(n int) {
		s.writeMu.Lock()
		defer s.writeMu.Unlock()
		s.backups += n
	}
	count(1)
	return func() { count(-1) }
}

// Pruned is the outcome of Prune.
type Pruned struct {
	Removed []Info `json:"removed"`
	// Recent counts the unused images that PruneGrace kept.
	Recent int `json:"recent"`
	// Freed is the bytes in the files removed.
	Freed int64 `json:"freed"`
}

// Prune removes the images, loaded ones too, that inUse does not name by digest or by loaded tag,
// and the layers that nothing needs any more. inUse must name the image of every mounted container.
func (s *Store) Prune(ctx context.Context, inUse func(context.Context) ([]string, error)) (Pruned, error) {
	cutoff := s.now().Add(-PruneGrace) // taken first, so that it covers however long inUse takes
	refs, err := inUse(ctx)
	if err != nil {
		return Pruned{}, fmt.Errorf("find the images in use: %w", err)
	}
	_ = s.Disk.Spare(disk.Chore) // less may do
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	if s.backups > 0 {
		return Pruned{}, ErrHeld
	}
	before := s.snapshot()
	result := s.dropUnused(refs, cutoff)
	if err := s.save(s.snapshot()); err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.index = before
		return Pruned{}, s.Disk.Explain(err)
	}
	result.Freed, err = s.removeUnusedLayers()
	return result, s.Disk.Explain(err)
}

// removeUnusedLayers needs the index to stay as it is on disk.
func (s *Store) removeUnusedLayers() (freed int64, err error) {
	trash, err := os.MkdirTemp(s.tmpDir(), "prune-")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(trash) }()
	if err := s.moveUnusedLayers(trash); err != nil {
		return 0, err
	}
	// The new names must be durable before any file goes, or a crash could bring back half a layer.
	return treeSize(trash), disk.Sync(s.layerDir(""))
}

// dropUnused changes the index in memory, in one step with the check that lookup has not just
// handed an image out.
func (s *Store) dropUnused(inUse []string, cutoff time.Time) Pruned {
	keep := map[string]bool{}
	for _, ref := range inUse {
		if parsed, err := name.ParseReference(ref); err == nil {
			keep[parsed.Name()] = true
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	result := Pruned{Removed: []Info{}}
	next := s.index.clone()
	for _, info := range s.index.list() {
		switch {
		case keep[info.Ref] || slices.ContainsFunc(info.Tags, func(tag string) bool { return keep[tag] }):
		case s.used[info.Ref].After(cutoff):
			result.Recent++
		default:
			result.Removed = append(result.Removed, info)
			delete(next.Images, info.Ref)
			delete(s.used, info.Ref)
			for _, tag := range info.Tags {
				delete(next.Tags, tag)
			}
		}
	}
	s.index = next
	return result
}

func (s *Store) moveUnusedLayers(trash string) error {
	needed := map[string]bool{emptyLayer: true}
	for _, rec := range s.snapshot().Images {
		for _, id := range rec.Layers {
			needed[id] = true
		}
	}
	entries, err := os.ReadDir(s.layerDir(""))
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range entries {
		if id := e.Name(); !needed[id] && s.held[id] == 0 {
			if err := os.Rename(s.layerDir(id), filepath.Join(trash, id)); err != nil {
				return err
			}
		}
	}
	return nil
}
