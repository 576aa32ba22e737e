// Package archive carries a folder between Pods, as tar in zstd. It keeps permissions, links, and the
// times of files, by which Python judges its compiled modules.
package archive

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path"
	"path/filepath"

	"github.com/klauspost/compress/zstd"

	"rouse.dev/rouse/internal/disk"
)

const (
	maxBytes, maxEntries = 4 << 30, 500_000
	// window bounds the memory that unpacking takes.
	window = 2 << 20
)

// ErrTooLarge is for a folder past the limits.
var ErrTooLarge = fmt.Errorf("it has more than %d GiB or %d files", maxBytes>>30, maxEntries)

type tally struct{ bytes, entries int64 }

func (t *tally) add(header *tar.Header) error {
	if t.entries++; header.Size > maxBytes-t.bytes || t.entries > maxEntries {
		return ErrTooLarge
	}
	t.bytes += max(header.Size, 0)
	return nil
}

// Pack writes the files, folders and links in dir. It follows no link.
func Pack(w io.Writer, dir string) error {
	compressor, err := zstd.NewWriter(w, zstd.WithWindowSize(window), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	packer := tar.NewWriter(compressor)
	var total tally
	err = filepath.WalkDir(dir, func(file string, entry fs.DirEntry, err error) error {
		if err != nil || file == dir || entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
			return err
		}
		info, err := entry.Info()
		if err != nil {
			return err
		}
		header := &tar.Header{Typeflag: tar.TypeDir, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime(), Format: tar.FormatPAX}
		if entry.Type() == fs.ModeSymlink {
			header.Typeflag = tar.TypeSymlink
			header.Linkname, err = os.Readlink(file)
		} else if !entry.IsDir() {
			header.Typeflag, header.Size = tar.TypeReg, info.Size()
		}
		header.Name, _ = filepath.Rel(dir, file)
		if err := errors.Join(err, total.add(header), packer.WriteHeader(header)); err != nil || header.Size == 0 {
			return err
		}
		content, err := os.Open(file)
		if err != nil {
			return err
		}
		_, err = io.Copy(packer, content)
		return errors.Join(err, content.Close())
	})
	if err != nil {
		return err
	}
	return errors.Join(packer.Close(), compressor.Close())
}

// Unpack replaces what dir holds. It writes only into folders that it has made, and so through no link.
func Unpack(r io.Reader, dir string) error {
	if err := empty(dir); err != nil {
		return err
	}
	plain, err := zstd.NewReader(r, zstd.WithDecoderMaxWindow(window), zstd.WithDecoderConcurrency(1))
	if err != nil {
		return err
	}
	defer plain.Close()
	folders := map[string]fs.FileMode{}
	buffer := make([]byte, 128<<10)
	var total tally
	counted := &io.LimitedReader{R: plain, N: math.MaxInt64} // no bytes at all would pass for an empty archive
	for entries := tar.NewReader(counted); ; {
		header, err := entries.Next()
		if errors.Is(err, io.EOF) && counted.N < math.MaxInt64 {
			break
		} else if err != nil {
			return err
		}
		if err := total.add(header); err != nil {
			return err
		}
		name := path.Clean(header.Name)
		if _, made := folders[path.Dir(name)]; !filepath.IsLocal(name) || !made && path.Dir(name) != "." {
			return fmt.Errorf("%.200q lies outside the archive's folders", header.Name)
		}
		switch target := filepath.Join(dir, name); header.Typeflag {
		case tar.TypeDir:
			folders[name], err = header.FileInfo().Mode().Perm(), os.Mkdir(target, 0o700)
		case tar.TypeSymlink:
			err = os.Symlink(header.Linkname, target)
		case tar.TypeReg:
			err = writeFile(target, header, entries, buffer)
		default:
			err = fmt.Errorf("%.200q is no file, folder or link", header.Name)
		}
		if err != nil {
			return err
		}
	}
	// The checksum follows the last entry.
	if _, err := io.Copy(io.Discard, io.LimitReader(plain, window)); err != nil {
		return err
	}
	for name, mode := range folders { // last, as some may be read-only
		if err := os.Chmod(filepath.Join(dir, name), mode|0o100); err != nil {
			return err
		}
	}
	return nil
}

func writeFile(target string, header *tar.Header, content io.Reader, buffer []byte) error {
	file, err := os.OpenFile(target, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.CopyBuffer(struct{ io.Writer }{file}, content, buffer) // the file's own ReadFrom would make a buffer each time
	return errors.Join(err, file.Chmod(header.FileInfo().Mode().Perm()), file.Close(), os.Chtimes(target, header.ModTime, header.ModTime))
}

// empty leaves the folder itself, which may be a mount.
func empty(dir string) error {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		err = errors.Join(err, disk.RemoveTree(filepath.Join(dir, entry.Name())))
	}
	return err
}
