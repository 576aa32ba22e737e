package build

import (
	"errors"
	"os"
	"path/filepath"
	"time"

	"rouse.dev/rouse/internal/disk"
)

// A build in a Pod has a store of its own, and these carry entries into and out of it.

// SourcePath returns the file of a source that the store has.
func (s *Store) SourcePath(namespace, checksum string) string {
	return s.path(namespace, sources, checksum)
}

// unused is the time of an install that has been imported, until a build takes it.
var unused = time.Unix(1, 0)

// ImportInstalls has fill put what ExportInstalls gave into a folder. If that fails, there are none.
func (s *Store) ImportInstalls(namespace string, fill func(dir string) error) error {
	dir := s.path(namespace, installs, "")
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return err
	}
	if err := fill(dir); err != nil {
		return errors.Join(err, disk.RemoveTree(dir))
	}
	entries, err := os.ReadDir(dir)
	s.imported = map[string]bool{}
	for _, entry := range entries {
		s.imported[entry.Name()] = true
		err = errors.Join(err, os.Chtimes(filepath.Join(dir, entry.Name()), unused, unused))
	}
	return err
}

// ExportInstalls gives take a folder of the installs that builds have used or made, if they have made any.
func (s *Store) ExportInstalls(namespace string, take func(dir string) error) (err error) {
	dir, made := s.path(namespace, installs, ""), false
	entries, _ := os.ReadDir(dir)
	for _, entry := range entries {
		if info, statErr := entry.Info(); statErr == nil && info.ModTime().Equal(unused) {
			err = errors.Join(err, disk.RemoveTree(filepath.Join(dir, entry.Name())))
		}
		made = made || !s.imported[entry.Name()]
	}
	if err != nil || !made {
		return err
	}
	return take(dir)
}
