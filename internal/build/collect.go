package build

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"rouse.dev/rouse/internal/disk"
)

const (
	// Grace is how long an entry that nothing names is kept after its last use. An upload and an
	// artifact each exist for a moment before anything names them.
	Grace = 10 * time.Minute
	// A cache of the tools goes when it has been idle for so long, has grown so large, or the disk is full.
	cacheIdle = 30 * 24 * time.Hour
	maxCache  = 8 << 30
)

// InUse is what must be kept of one namespace.
type InUse struct {
	Artifacts, Sources, Functions []string
}

// Collect removes what is not in use, by namespace, and was last used before now less Grace.
func (s *Store) Collect(inUse map[string]*InUse, now time.Time) error {
	namespaces, err := os.ReadDir(s.dir)
	for _, entry := range namespaces {
		if name := entry.Name(); name != scratch {
			err = errors.Join(err, s.collect(name, inUse[name], now))
		}
	}
	return err
}

func (s *Store) collect(namespace string, inUse *InUse, now time.Time) (err error) {
	if inUse == nil {
		inUse = &InUse{}
	}
	keep := map[string]bool{}
	for kind, names := range map[string][]string{artifacts: inUse.Artifacts, sources: inUse.Sources, outputs: inUse.Functions} {
		for _, name := range names {
			keep[s.path(namespace, kind, name)] = true
		}
	}
	// Artifacts come first, as those that stay name the installs that do.
	for _, kind := range []string{artifacts, installs, sources, outputs, caches} {
		entries, _ := os.ReadDir(s.path(namespace, kind, ""))
		for _, entry := range entries {
			path, idle := s.path(namespace, kind, entry.Name()), Grace
			if kind == caches && len(inUse.Functions) > 0 && !overgrown(path, now) && s.Disk.Room() == nil {
				idle = cacheIdle
			}
			if !keep[path] {
				err = errors.Join(err, s.discard(namespace, path, now.Add(-idle)))
			} else if kind == artifacts {
				s.use(path) // its instances still drain after their revision has gone
			}
			if kind != artifacts {
				continue
			}
			if artifact := readArtifact(path); artifact != nil {
				for _, key := range artifact.Installs {
					keep[s.path(namespace, installs, key)] = true
				}
			}
		}
	}
	return err
}

// overgrown measures a cache only in the hour after its use, so that an idle server reads nothing.
func overgrown(cache string, now time.Time) bool {
	info, err := os.Stat(cache)
	return err == nil && now.Sub(info.ModTime()) < time.Hour && treeSize(cache) > maxCache
}

// discard removes an entry unless it has been used since a time, or a build or a backup may be using it.
func (s *Store) discard(namespace, path string, since time.Time) (err error) {
	var bin string
	s.mu.Lock()
	if info, statErr := os.Stat(path); statErr == nil && info.ModTime().Before(since) && s.building[namespace] == 0 && s.backups == 0 {
		_ = s.Disk.Spare(disk.Chore) // less may do
		if bin, err = s.tempDir(); err == nil {
			err = os.Rename(path, filepath.Join(bin, "entry"))
		}
	}
	s.mu.Unlock()
	return errors.Join(err, disk.RemoveTree(bin))
}
