package build

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/sync/errgroup"

	"rouse.dev/rouse/internal/disk"
)

// The trees here were written by users' commands, which have ended. No link in one is followed.

// below returns the path of name in dir, and makes the folders above it.
func below(dir, name string) (string, error) {
	if parent := filepath.Dir(name); parent != "." {
		path, err := below(dir, parent)
		if err != nil {
			return "", err
		}
		if info, err := os.Lstat(path); err == nil && !info.IsDir() {
			return "", fmt.Errorf("%s must be a folder", parent)
		} else if err != nil {
			return filepath.Join(dir, name), makeDir(path)
		}
	}
	return filepath.Join(dir, name), nil
}

// makeDir makes a folder that every user can read, whatever the umask.
func makeDir(path string) error { return errors.Join(os.Mkdir(path, 0o755), os.Chmod(path, 0o755)) }

// linkTree replaces name in one folder by name in another, with hard links for its files.
func linkTree(fromDir, toDir, name string) error {
	from, fromErr := below(fromDir, name)
	to, toErr := below(toDir, name)
	if err := errors.Join(fromErr, toErr); err != nil {
		return err
	}
	if err := disk.RemoveTree(to); err != nil {
		return err
	}
	return filepath.WalkDir(from, func(path string, entry fs.DirEntry, err error) error {
		switch target := to + path[len(from):]; {
		case path == from && errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil:
			return err
		case entry.IsDir():
			return makeDir(target)
		case entry.Type() == fs.ModeSymlink:
			link, err := os.Readlink(path)
			return errors.Join(err, os.Symlink(link, target))
		case entry.Type().IsRegular():
			return linkFile(path, target)
		}
		return nil
	})
}

// linkFile makes a copy where the two are on different mounts, as in a Pod.
func linkFile(from, to string) error {
	if err := os.Link(from, to); !errors.Is(err, syscall.EXDEV) {
		return err
	}
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer func() { _ = source.Close() }()
	info, err := source.Stat()
	if err != nil {
		return err
	}
	target, err := os.OpenFile(to, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(target, source)
	return errors.Join(err, target.Chmod(info.Mode().Perm()), target.Close(), os.Chtimes(to, info.ModTime(), info.ModTime()))
}

// openTree lets every user read what a folder holds, whatever the umask was.
func openTree(dir string) error {
	return filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || path == dir || entry.Type() == fs.ModeSymlink {
			return err
		}
		if info, err := entry.Info(); err != nil || info.Mode()&0o100 == 0 {
			return os.Chmod(path, 0o644)
		}
		return os.Chmod(path, 0o755)
	})
}

// syncTree leaves out the files below the linked paths that have a second link: they are an install's,
// which is durable already. Syncs that are under way together share the disk's flushes.
func syncTree(dir string, linked []string) error {
	var syncs errgroup.Group
	syncs.SetLimit(32)
	err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		info, err := entry.Info()
		installed := slices.ContainsFunc(linked, func(name string) bool { return strings.HasPrefix(path+"/", filepath.Join(dir, name)+"/") })
		if err == nil && (!installed || info.Sys().(*syscall.Stat_t).Nlink == 1) {
			syncs.Go(func() error { return syncPath(path) })
		}
		return err
	})
	return errors.Join(err, syncs.Wait())
}

// syncPath is not disk.Sync, which on macOS also flushes the drive: that takes tens of milliseconds for each file.
func syncPath(path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(syscall.Fsync(int(file.Fd())), file.Close())
}

// treeSize counts folders and links too, since a tool could fill the disk with those alone.
func treeSize(dir string) (size int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				size += info.Size()
			}
		}
		return nil
	})
	return size
}
