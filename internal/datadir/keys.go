package datadir

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
)

// The keys may be on a mount of their own, which is then there before the first start.
const keysFolder, objectsFolder = "pki", "etcd"

func (d *Dir) lacksKeys() bool {
	entries, err := os.ReadDir(d.Path(keysFolder))
	return errors.Is(err, fs.ErrNotExist) || err == nil && !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() != "lost+found" })
}

// checkKeys keeps a start from making new keys in place of those whose mount is missing.
func (d *Dir) checkKeys() error {
	if _, err := os.Stat(d.Path(objectsFolder)); err == nil && d.lacksKeys() {
		return fmt.Errorf("%s has no keys, without which no Secret or kubeconfig works; mount it, or copy it whole from a backup", d.Path(keysFolder))
	}
	return nil
}

// ReadOrCreate returns a private file's content, which the first call gets from create.
func ReadOrCreate(path string, create func() ([]byte, error)) ([]byte, error) {
	data, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return data, err
	}
	data, err = create()
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return nil, err
	}
	return data, WriteFile(path, data)
}
