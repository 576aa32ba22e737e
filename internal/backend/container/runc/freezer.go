//go:build linux

package runc

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
)

// A freezer holds its file open while the container is frozen, so that a thaw needs no new descriptor.
type freezer struct {
	mu     sync.Mutex
	file   *os.File // nil unless frozen
	thawed string
}

// Freeze stops every process. It does not wait for the last of them.
func (c *Container) Freeze() (err error) {
	f := &c.freezer
	f.mu.Lock()
	defer f.mu.Unlock()
	var path, frozen string
	switch g := c.Cgroup(); {
	case g["freezer"] != "":
		path, frozen, f.thawed = filepath.Join(g["freezer"], "freezer.state"), "FROZEN", "THAWED"
	case g[""] != "":
		path, frozen, f.thawed = filepath.Join(g[""], "cgroup.freeze"), "1", "0"
	default:
		return errors.New("the container has no freezer cgroup")
	}
	if f.file, err = os.OpenFile(path, os.O_WRONLY, 0); err != nil {
		return err
	}
	_, err = f.file.WriteString(frozen)
	return err
}

// Thaw does nothing unless the container is frozen. After a failure it may be called again.
func (c *Container) Thaw() error {
	f := &c.freezer
	f.mu.Lock()
	defer f.mu.Unlock()
	file := f.file
	if file == nil {
		return nil
	}
	if _, err := file.WriteString(f.thawed); err != nil {
		return err
	}
	f.file = nil
	return file.Close()
}
