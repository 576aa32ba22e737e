package archive

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Extract verifies the archive while it writes it into dir, which nobody else may be able to write to. Every entry
// must lie within one of the folders tops. After an error, what it has written must not be used.
func (r *Reader) Extract(dir string, tops []string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	x := &extraction{Reader: r, root: root, tops: tops, buffer: make([]byte, 128<<10)}
	if err := r.each(x.add); err != nil {
		return err
	}
	return x.leave(".")
}

type extraction struct {
	*Reader
	root   *os.Root
	tops   []string
	buffer []byte
	// inside are the folders above the last entry. They get their modes and times when they are left.
	inside []*tar.Header
}

func (x *extraction) within(name string) bool {
	top, _, _ := strings.Cut(name, "/")
	return len(name) <= maxName && path.Clean(name) == name && slices.Contains(x.tops, top)
}

func (x *extraction) path(name string) string { return filepath.Join(x.root.Name(), name) }

// add writes only into the server's own folders and those that it has just made, and so through no link.
func (x *extraction) add(header *tar.Header) error {
	name, parent := header.Name, path.Dir(header.Name)
	if err := x.leave(parent); err != nil {
		return err
	}
	own, target := isOwn(name), x.path(name)
	switch {
	case !x.within(name),
		own && header.Typeflag != tar.TypeDir && header.Typeflag != tar.TypeReg,
		!own && (len(x.inside) == 0 || x.inside[len(x.inside)-1].Name != parent),
		header.Typeflag == tar.TypeLink && (!x.within(header.Linkname) || isOwn(header.Linkname)):
		return fmt.Errorf("its entry %.200q leads outside the folders of a backup", name)
	case own:
		if err := os.MkdirAll(x.path(parent), 0o700); err != nil {
			return err
		}
	}
	err := x.create(header, target)
	switch {
	case errors.Is(err, fs.ErrExist) && !own:
		// A folder that a program changes may list a name twice.
		return x.again(header)
	case err != nil, header.Typeflag == tar.TypeLink:
		return err
	case header.Typeflag == tar.TypeDir:
		x.inside = append(x.inside, header)
		return nil
	}
	return x.finishEntry(header)
}

// again lets the later of two entries stand.
func (x *extraction) again(header *tar.Header) error {
	if header.Typeflag == tar.TypeLink && header.Linkname == header.Name {
		return nil
	}
	if err := os.RemoveAll(x.path(header.Name)); err != nil {
		return err
	}
	return x.add(header)
}

func (x *extraction) create(header *tar.Header, target string) error {
	switch header.Typeflag {
	case tar.TypeDir:
		if info, err := os.Lstat(target); err == nil && info.IsDir() && isOwn(header.Name) { // the operator's mount for the keys
			return nil
		}
		return os.Mkdir(target, 0o700)
	case tar.TypeSymlink:
		return os.Symlink(header.Linkname, target)
	case tar.TypeLink:
		if !x.extracted(header.Linkname) { // a program has replaced a folder while it was read
			x.Warnings = append(x.Warnings[:min(len(x.Warnings), maxWarnings)], fmt.Sprintf("%.200q is left out, as the file that it is a link to was replaced", header.Name))
			return nil
		}
		return x.root.Link(header.Linkname, header.Name)
	case tar.TypeFifo:
		return os.NewSyscallError("mkfifo "+target, unix.Mkfifo(target, 0o600))
	case tar.TypeChar: // always a whiteout
		return os.NewSyscallError("mknod "+target, unix.Mknod(target, unix.S_IFCHR, 0))
	case tar.TypeReg:
		file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		if record, sparse := header.PAXRecords[sparseRecord]; sparse {
			return errors.Join(x.fillSparse(file, record), file.Close())
		}
		_, err = io.CopyBuffer(struct{ io.Writer }{file}, content{x.Reader}, x.buffer) // the file's own ReadFrom would make a buffer each time
		return errors.Join(err, file.Close())
	}
	return fmt.Errorf("its entry %.200q is of a kind that no backup has", header.Name)
}

// extracted reports whether a name leads to a file through folders alone. A link on the way could lead to the server's keys.
func (x *extraction) extracted(name string) bool {
	for kind := fs.FileMode(0); name != "."; name, kind = path.Dir(name), fs.ModeDir {
		if info, err := x.root.Lstat(name); err != nil || info.Mode().Type() != kind {
			return false
		}
	}
	return true
}

// leave finishes the folders that do not hold the given one.
func (x *extraction) leave(folder string) error {
	for len(x.inside) > 0 {
		last := x.inside[len(x.inside)-1]
		if strings.HasPrefix(folder+"/", last.Name+"/") {
			break
		}
		x.inside = x.inside[:len(x.inside)-1]
		if err := x.finishEntry(last); err != nil {
			return err
		}
	}
	return nil
}

// finishEntry begins with the owner, since a change of that clears capabilities and the setuid bit.
func (x *extraction) finishEntry(header *tar.Header) (err error) {
	target, mode := x.path(header.Name), header.FileInfo().Mode()
	if x.Header.Root {
		err = os.Lchown(target, header.Uid, header.Gid)
	} else if header.Typeflag != tar.TypeDir {
		mode &^= fs.ModeSetuid | fs.ModeSetgid // they would lend the rights of another user than before
	}
	if header.Typeflag == tar.TypeSymlink {
		return err
	}
	for key, value := range header.PAXRecords {
		if attribute, ok := strings.CutPrefix(key, attributePrefix); ok && carried(attribute) {
			err = errors.Join(err, os.NewSyscallError("setting "+attribute+" of "+target, unix.Lsetxattr(target, attribute, []byte(value), 0)))
		}
	}
	return errors.Join(err, os.Chmod(target, mode), os.Chtimes(target, header.ModTime, header.ModTime))
}
