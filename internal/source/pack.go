package source

import (
	"archive/tar"
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/gzip"

	functions "rouse.dev/rouse/api/functions/v1beta1"
)

// pack gives the same bytes for the same content: it records no times and no owners.
func pack(ctx context.Context, folder string, private []string) (*Source, error) {
	root, err := realPath(folder)
	if err != nil {
		return nil, err
	}
	s := &Source{Name: filepath.Base(root), IsFolder: true, Packing: functions.ContentTar}
	isPrivate := map[string]bool{}
	for _, path := range private {
		if real, err := realPath(path); err == nil { // else it is no file of the folder
			isPrivate[real] = true
		}
	}
	var headers []*tar.Header
	var total int64
	parts := map[string]int64{}
	err = walk(root, func(path string, info fs.FileInfo) (err error) {
		h := &tar.Header{Mode: 0o755}
		h.Name, _ = filepath.Rel(root, path)
		switch mode := info.Mode(); {
		case isPrivate[path]:
			return nil
		case mode.IsDir():
			h.Typeflag = tar.TypeDir
		case mode.IsRegular():
			if h.Typeflag, h.Size = tar.TypeReg, info.Size(); mode&0o100 == 0 {
				h.Mode = 0o644
			}
		case mode&fs.ModeSymlink != 0:
			h.Typeflag = tar.TypeSymlink
			if h.Linkname, err = innerLink(root, path); h.Linkname == "" {
				s.Warnings = append(s.Warnings, h.Name+" is left out, as it links to something outside the folder; copy that in, or list the link in .gitignore")
				return err
			}
		default:
			return nil
		}
		part, _, _ := strings.Cut(h.Name, "/")
		parts[part] += h.Size
		total += h.Size
		headers = append(headers, h)
		return ctx.Err()
	})
	switch {
	case err != nil:
		return nil, err
	case total == 0:
		return nil, fmt.Errorf("%s holds no code, or a .gitignore leaves it all out", folder)
	case total > functions.MaxSource:
		return nil, fmt.Errorf("%s holds %s, and %s; its largest parts are %s; list what the function does not need in .gitignore",
			folder, mebibytes(total), limit, largest(parts))
	}
	return spool(s, func(w io.Writer) error {
		buffered := bufio.NewWriterSize(w, 1<<16)
		compressed := gzip.NewWriter(buffered)
		archive := tar.NewWriter(compressed)
		for _, h := range headers {
			if err := cmp.Or(ctx.Err(), add(archive, root, h)); err != nil {
				return err
			}
		}
		return errors.Join(archive.Close(), compressed.Close(), buffered.Flush())
	})
}

// innerLink returns a link's target as a relative path, or nothing if that is outside root.
func innerLink(root, path string) (string, error) {
	target, err := os.Readlink(path)
	if err != nil {
		return "", err
	}
	full := filepath.Join(filepath.Dir(path), target)
	if filepath.IsAbs(target) {
		full = target
	}
	if inside, err := filepath.Rel(root, full); err != nil || !filepath.IsLocal(inside) {
		return "", err
	}
	return filepath.Rel(filepath.Dir(path), full)
}

func add(archive *tar.Writer, root string, h *tar.Header) error {
	if err := archive.WriteHeader(h); err != nil || h.Typeflag != tar.TypeReg {
		return err
	}
	file, err := os.Open(filepath.Join(root, h.Name))
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if _, err = io.CopyN(archive, file, h.Size); errors.Is(err, io.EOF) {
		return fmt.Errorf("%s changed while it was read; try again", h.Name)
	}
	return err
}

func largest(parts map[string]int64) string {
	names := slices.SortedFunc(maps.Keys(parts), func(a, b string) int { return cmp.Or(cmp.Compare(parts[b], parts[a]), cmp.Compare(a, b)) })
	names = names[:min(len(names), 3)]
	for i, name := range names {
		names[i] = fmt.Sprintf("%s (%s)", name, mebibytes(parts[name]))
	}
	return strings.Join(names, ", ")
}
