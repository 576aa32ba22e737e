package datadir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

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
