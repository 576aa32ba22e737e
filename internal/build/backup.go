package build

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"rouse.dev/rouse/internal/disk"
)

// Hold keeps every entry until release is called.
func (s *Store) Hold() (release func()) {
	count := func(n int) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.backups += n
	}
	count(1)
	return func() { count(-1) }
}

// Contents returns the folders below the store's that a backup needs. The tools can fill their caches again.
func (s *Store) Contents() (folders []string, err error) {
	namespaces, err := os.ReadDir(s.dir)
	for _, namespace := range namespaces {
		for _, kind := range []string{sources, artifacts, installs, outputs} {
			if validLabel.MatchString(namespace.Name()) {
				folders = append(folders, namespace.Name()+"/"+kind)
			}
		}
	}
	return folders, err
}

// DropCaches is for a store's folder after a power cut. Tools do not sync what they cache, and may not check it.
func DropCaches(dir string) error {
	folders, err := fs.Glob(os.DirFS(dir), "*/"+caches)
	for _, folder := range folders {
		err = errors.Join(err, disk.RemoveTree(filepath.Join(dir, folder)))
	}
	return err
}
