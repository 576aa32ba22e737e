package datadir

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// Check returns the error that Open would, but for a folder that a server has. It writes nothing.
func Check(path string) (inUse bool, err error) {
	if path == "" {
		return false, errNoPath
	}
	d, near := &Dir{path: path}, path
	for errors.Is(unix.Access(near, unix.F_OK), fs.ErrNotExist) && near != filepath.Dir(near) {
		near = filepath.Dir(near)
	}
	if err := unix.Access(near+"/", unix.W_OK|unix.X_OK); err != nil {
		return false, unusable(&fs.PathError{Op: "write in", Path: near, Err: err})
	}
	if near != path {
		return false, nil
	}
	if _, err := d.inspect(); err != nil {
		return false, err
	}
	lock, err := os.Open(d.Path(lockFile))
	if err != nil {
		return false, nil
	}
	defer func() { _ = lock.Close() }()
	return errors.Is(syscall.Flock(int(lock.Fd()), syscall.LOCK_SH|syscall.LOCK_NB), syscall.EWOULDBLOCK), nil
}
