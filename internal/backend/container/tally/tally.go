//go:build linux

// Package tally adds up the disk that a container's files take, while the container changes them.
// It follows no link, and leaves out what goes away under it.
package tally

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// least is what an empty file or a further name of one counts for. It bounds the inodes that a
	// container takes, and the work and memory of a tally.
	least = 4 << 10
	// maxDepth bounds the descriptors of a tally.
	maxDepth = 256
	// maxDescriptors bounds the work of AddRemoved.
	maxDescriptors = 1 << 16
)

// The errors of a Tally. What lies too deep is not counted, and so may have any size.
var (
	ErrFull    = errors.New("the files pass the limit")
	ErrTooDeep = fmt.Errorf("folders more than %d deep count as that, so nest them less", maxDepth)
)

// A Tally stops counting once it has passed its limit.
type Tally struct {
	left int64
	seen map[[2]uint64]bool // the files that may be met twice, by device and inode
	err  error
}

// New returns a tally with a limit in bytes.
func New(limit int64) *Tally { return &Tally{left: limit, seen: map[[2]uint64]bool{}} }

// Err returns nil while all that was added is within the limit.
func (t *Tally) Err() error { return t.err }

// Add counts a file, or what a folder holds, as far as it has changed since the given time.
func (t *Tally) Add(path string, since time.Time) { t.add(unix.AT_FDCWD, path, since, 0) }

func (t *Tally) add(parent int, name string, since time.Time, depth int) {
	var stat unix.Stat_t
	if t.err != nil || unix.Fstatat(parent, name, &stat, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return
	}
	folder := stat.Mode&unix.S_IFMT == unix.S_IFDIR
	if (depth > 0 || !folder) && !time.Unix(stat.Ctim.Unix()).Before(since) {
		t.count(&stat, !folder && stat.Nlink > 1)
	}
	if !folder {
		return
	}
	if depth > maxDepth {
		t.err = ErrTooDeep
		return
	}
	t.each(parent, name, func(dir int, name string) bool {
		t.add(dir, name, since, depth+1)
		return true
	})
}

// AddRemoved counts the files on disk that have no name, and that one of the processes holds open.
// It asks counts about the path that each had in its container.
func (t *Tally) AddRemoved(pids []int, counts func(path string) bool) {
	left := maxDescriptors
	for _, pid := range pids {
		dir := "/proc/" + strconv.Itoa(pid) + "/fd/"
		t.each(unix.AT_FDCWD, dir, func(fd int, name string) bool {
			var stat unix.Stat_t
			var fs unix.Statfs_t
			if unix.Fstatat(fd, name, &stat, 0) == nil && stat.Nlink == 0 && stat.Mode&unix.S_IFMT == unix.S_IFREG &&
				unix.Statfs(dir+name, &fs) == nil && fs.Type != unix.TMPFS_MAGIC {
				if path, _ := os.Readlink(dir + name); counts(path) {
					t.count(&stat, true)
				}
			}
			left--
			return left > 0
		})
	}
}

func (t *Tally) count(stat *unix.Stat_t, shared bool) {
	size := stat.Blocks * 512
	if shared {
		key := [2]uint64{stat.Dev, stat.Ino}
		if t.seen[key] {
			size = 0
		}
		t.seen[key] = true
	}
	if t.left -= max(size, least); t.left < 0 {
		t.err = ErrFull
	}
}

// each visits what a folder holds, until visit reports false or the tally has failed.
func (t *Tally) each(parent int, name string, visit func(dir int, name string) bool) {
	fd, err := unix.Openat(parent, name, unix.O_RDONLY|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	dir := os.NewFile(uintptr(fd), name)
	defer func() { _ = dir.Close() }()
	for err == nil {
		var names []string
		names, err = dir.Readdirnames(128)
		for _, name := range names {
			if t.err != nil || !visit(fd, name) {
				return
			}
		}
	}
}
