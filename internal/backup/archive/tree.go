package archive

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// Past maxLinks files with several names, each further name gets a copy.
	maxLinks = 500_000
	// maxAttributes bounds the bytes in a file's extended attributes.
	maxAttributes = 64 << 10
)

// An identity is more than an inode, whose number a program may free and get again during a backup.
type identity struct {
	device, inode uint64
	size          int64
	changed       unix.Timespec
}

func identify(stat *unix.Stat_t) identity {
	return identity{uint64(stat.Dev), stat.Ino, stat.Size, stat.Mtim} //nolint:unconvert // macOS has a narrower type
}

// Tree adds a file or folder below dir under its name, if it exists. Programs may be changing it: what goes
// meanwhile is left out, and with live set, a file that changes while it is read gets a warning.
func (w *Writer) Tree(dir, name string, live bool) error {
	top, err := os.Open(dir)
	if err != nil {
		return err
	}
	defer func() { _ = top.Close() }()
	return walker{w, live, make([]byte, 128<<10)}.add(top, name, name)
}

type walker struct {
	*Writer
	live   bool
	buffer []byte
}

// add reaches a file through its open parent, so that a folder which turns into a link leads nowhere else.
func (w walker) add(parent *os.File, base, name string) error {
	if len(name) > maxName {
		w.warn(name, "is left out, as its path is too long")
		return nil
	}
	look, open := unix.AT_SYMLINK_NOFOLLOW, unix.O_NOFOLLOW
	if isOwn(name) { // an operator may have moved it to another disk
		look, open = 0, 0
	}
	var stat unix.Stat_t
	if err := unix.Fstatat(int(parent.Fd()), base, &stat, look); err != nil {
		return w.unlessGone(name, err)
	}
	switch kind := stat.Mode & unix.S_IFMT; {
	case kind == unix.S_IFDIR, kind == unix.S_IFREG:
		fd, err := unix.Openat(int(parent.Fd()), base, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC|open, 0)
		if err != nil {
			return w.unlessGone(name, err)
		}
		file := os.NewFile(uintptr(fd), name)
		defer func() { _ = file.Close() }()
		return w.addOpen(file, name)
	case isOwn(name):
	case kind == unix.S_IFLNK:
		n, err := unix.Readlinkat(int(parent.Fd()), base, w.buffer)
		if err != nil {
			return w.unlessGone(name, err)
		}
		header := describe(tar.TypeSymlink, name, &stat)
		header.Linkname = string(w.buffer[:n])
		return w.entries.WriteHeader(header)
	case kind == unix.S_IFIFO:
		return w.entries.WriteHeader(describe(tar.TypeFifo, name, &stat))
	case kind == unix.S_IFCHR && stat.Rdev == 0: // a layer's whiteout
		return w.entries.WriteHeader(describe(tar.TypeChar, name, &stat))
	}
	return nil
}

func (w walker) unlessGone(name string, err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
	case errors.Is(err, unix.ELOOP), errors.Is(err, unix.EINVAL), errors.Is(err, unix.ENXIO):
		w.warn(name, "is left out, as it was replaced while it was read")
	case w.live && !isOwn(name) && (errors.Is(err, unix.EWOULDBLOCK) || errors.Is(err, fs.ErrPermission)):
		w.warn(name, "is left out, as its program has locked it or made it unreadable")
	default:
		return fmt.Errorf("reading %s: %w", name, err)
	}
	return nil
}

func describe(kind byte, name string, stat *unix.Stat_t) *tar.Header {
	return &tar.Header{
		Format: tar.FormatPAX, Typeflag: kind, Name: name,
		Mode: int64(stat.Mode & 0o7777), Uid: int(stat.Uid), Gid: int(stat.Gid), ModTime: time.Unix(stat.Mtim.Unix()),
	}
}

func (w walker) addOpen(file *os.File, name string) error {
	var stat unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &stat); err != nil {
		return w.unlessGone(name, err)
	}
	header := describe(tar.TypeDir, name, &stat)
	header.PAXRecords = w.attributes(file, name)
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		return w.addFolder(file, header)
	case unix.S_IFREG:
		return w.addFile(file, header, &stat)
	}
	return w.unlessGone(name, unix.EINVAL)
}

func (w walker) addFolder(folder *os.File, header *tar.Header) error {
	if err := w.entries.WriteHeader(header); err != nil {
		return err
	}
	for {
		names, err := folder.Readdirnames(1024)
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return w.unlessGone(header.Name, err)
		}
		for _, base := range names {
			if err := w.add(folder, base, header.Name+"/"+base); err != nil {
				return err
			}
		}
	}
}

func (w walker) addFile(file *os.File, header *tar.Header, stat *unix.Stat_t) error {
	id, linked := identify(stat), stat.Nlink > 1 && !isOwn(header.Name)
	if first, seen := w.links[id]; seen && linked {
		return w.entries.WriteHeader(&tar.Header{Format: tar.FormatPAX, Typeflag: tar.TypeLink, Name: header.Name, Linkname: first})
	}
	var err error
	if header.Typeflag, header.Size = tar.TypeReg, id.size; id.size-stat.Blocks*512 < leastHoles {
		if err = w.entries.WriteHeader(header); err == nil {
			err = w.copy(file, extent{0, id.size})
		}
	} else if all, ok := extents(file, id.size); ok {
		err = w.addSparse(file, header, all)
	} else {
		w.warn(header.Name, "is left out, as it has too many holes")
		return nil
	}
	if err != nil {
		return err
	}
	if linked && len(w.links) < maxLinks {
		w.links[id] = header.Name
	}
	var after unix.Stat_t
	if w.live && unix.Fstat(int(file.Fd()), &after) == nil && identify(&after) != id {
		w.warn(header.Name, "changed while it was read")
	}
	return nil
}

func (w walker) copy(file *os.File, e extent) error {
	_, err := io.CopyBuffer(w.entries, io.LimitReader(io.MultiReader(io.NewSectionReader(file, e.Offset, e.Length), zeros{}), e.Length), w.buffer)
	return err
}

// zeros make up for a file that has shrunk since its size was written.
type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

func (w walker) attributes(file *os.File, name string) map[string]string {
	n, err := unix.Flistxattr(int(file.Fd()), w.buffer[:maxAttributes])
	if err != nil || n == 0 {
		return nil
	}
	records, size := map[string]string{}, 0
	for attribute := range strings.SplitSeq(string(w.buffer[:n]), "\x00") {
		if !carried(attribute) {
			continue
		}
		n, err := unix.Fgetxattr(int(file.Fd()), attribute, w.buffer[:maxAttributes])
		if size += n; err != nil || size > maxAttributes {
			w.warn(name, "lacks some of its extended attributes")
			break
		}
		records[attributePrefix+attribute] = string(w.buffer[:n])
	}
	return records
}
