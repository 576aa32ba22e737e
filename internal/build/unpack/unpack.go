// Package unpack writes a user's archive into a folder, and nowhere else.
package unpack

import (
	"archive/tar"
	"archive/zip"
	"bufio"
	"bytes"
	"cmp"
	"compress/bzip2"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/therootcompany/xz"
)

const (
	maxDepth = 64
	maxLink  = 4096
	// maxDictionary is what `xz -9` uses. A header may ask for 4 GiB.
	maxDictionary = 64 << 20
	// tarOverhead is ample for the headers and padding of one entry.
	tarOverhead = 8 << 10
)

// Limits bound what an archive unpacks to. Folders count as entries, also those that are only implied.
type Limits struct {
	Bytes   int64
	Entries int
}

// Zip unpacks a zip archive.
func Zip(ctx context.Context, into *os.Root, archive *io.SectionReader, limits Limits) error {
	reader, err := zip.NewReader(archive, archive.Size())
	if err != nil {
		return fmt.Errorf("it is not a zip archive (%w)", err)
	}
	w := newWriter(ctx, into, limits)
	for _, file := range reader.File {
		content, err := file.Open()
		if err != nil {
			return fmt.Errorf("%q cannot be read (%w)", file.Name, err)
		}
		// Windows's tools write backslashes.
		name, mode := strings.ReplaceAll(file.Name, `\`, "/"), file.Mode()
		if strings.HasSuffix(name, "/") {
			mode = fs.ModeDir
		}
		if err := errors.Join(w.add(name, mode, int64(min(file.UncompressedSize64, 1<<62)), content), content.Close()); err != nil {
			return err
		}
	}
	return nil
}

// Tar unpacks a tar archive that is plain, or compressed with gzip, bzip2 or xz.
func Tar(ctx context.Context, into *os.Root, archive *io.SectionReader, limits Limits) error {
	plain, err := Decompress(archive)
	if err != nil {
		return fmt.Errorf("it is not a tar archive (%w)", err)
	}
	// The reader skips some headers by itself, and they too must end.
	reader := tar.NewReader(io.LimitReader(plain, limits.Bytes+int64(limits.Entries+1)*tarOverhead))
	for w := newWriter(ctx, into, limits); err == nil; {
		var header *tar.Header
		switch header, err = reader.Next(); {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("it is not a whole tar archive (%w)", err)
		case header.Typeflag == tar.TypeXGlobalHeader: // git archive's comment
		case header.Typeflag == tar.TypeSymlink:
			err = w.add(header.Name, fs.ModeSymlink, 0, strings.NewReader(header.Linkname))
		case header.Typeflag == tar.TypeLink:
			err = w.place(header.Name, func(name string) error { return into.Link(header.Linkname, name) })
		default:
			err = w.add(header.Name, header.FileInfo().Mode(), header.Size, reader)
		}
	}
	return err
}

// Decompress returns the plain bytes of any archive that Tar takes. It goes by the first of them, as
// Kubeless's content type does not name the method.
func Decompress(archive io.Reader) (io.Reader, error) {
	r := bufio.NewReader(archive)
	switch start, _ := r.Peek(6); {
	case bytes.HasPrefix(start, []byte("\x1f\x8b")):
		return gzip.NewReader(r)
	case bytes.HasPrefix(start, []byte("BZh")):
		return bzip2.NewReader(r), nil
	case bytes.HasPrefix(start, []byte("\xfd7zXZ\x00")):
		return xz.NewReader(r, maxDictionary)
	}
	return r, nil
}

type writer struct {
	ctx          context.Context
	root         *os.Root
	limits, left Limits
	folders      map[string]bool
}

func newWriter(ctx context.Context, root *os.Root, limits Limits) *writer {
	return &writer{ctx, root, limits, limits, map[string]bool{".": true}}
}

// add relies on both formats' readers to give no more than size bytes of a file.
func (w *writer) add(name string, mode fs.FileMode, size int64, content io.Reader) error {
	if size < 0 { // the tar reader lets one through where there is no content
		return fmt.Errorf("%q has a negative size", name)
	}
	if w.left.Bytes -= size; w.left.Bytes < 0 {
		return fmt.Errorf("it unpacks to more than %d MiB", w.limits.Bytes>>20)
	}
	return w.place(name, func(name string) error {
		switch mode.Type() {
		case fs.ModeDir:
			return w.makeFolder(name)
		case fs.ModeSymlink:
			target, err := io.ReadAll(io.LimitReader(content, maxLink))
			return errors.Join(err, w.root.Symlink(string(target), name))
		case 0:
			file, err := w.root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o644|mode&0o111)
			if err != nil {
				return err
			}
			_, err = io.Copy(file, content)
			return errors.Join(err, file.Close())
		}
		return errors.New("it is no file, folder or link")
	})
}

// place checks and counts a name, makes the folders above it, and calls create.
func (w *writer) place(given string, create func(name string) error) error {
	name := path.Clean(given)
	switch {
	case !filepath.IsLocal(name):
		return fmt.Errorf("%q lies outside the archive's folder", given)
	case strings.Count(name, "/") >= maxDepth:
		return fmt.Errorf("%.200q is nested more than %d deep", given, maxDepth)
	}
	w.left.Entries--
	for dir := path.Dir(name); !w.folders[dir]; dir = path.Dir(dir) {
		w.left.Entries--
	}
	if w.left.Entries < 0 {
		return fmt.Errorf("it has more than %d files and folders", w.limits.Entries)
	}
	err := w.makeFolder(path.Dir(name))
	if err == nil {
		err = create(name)
	}
	if err != nil {
		return fmt.Errorf("%q cannot be unpacked (%w)", given, cmp.Or(errors.Unwrap(err), err))
	}
	return w.ctx.Err()
}

// makeFolder follows no link, as MkdirAll would: that makes a link's whole target, past every limit.
func (w *writer) makeFolder(name string) error {
	if w.folders[name] {
		return nil
	}
	if err := w.makeFolder(path.Dir(name)); err != nil {
		return err
	}
	if err := w.root.Mkdir(name, 0o755); err != nil {
		// Where case does not count, it may be there under another spelling.
		if info, statErr := w.root.Lstat(name); statErr != nil || !info.IsDir() {
			return err
		}
	}
	w.folders[name] = true
	return nil
}
