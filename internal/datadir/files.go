package datadir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"rouse.dev/rouse/internal/disk"
)

// WriteFile replaces a file with one that only its owner can read. After a crash the file holds
// either the old content or the new. Two callers must not write the same path at once.
func WriteFile(path string, data []byte) error {
	f, err := os.OpenFile(path+".new", os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
	if err != nil {
		return err
	}
	_, err = f.Write(data)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return errors.Join(err, os.Remove(f.Name()))
	}
	return disk.Rename(f.Name(), path)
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
