package unpack

import (
	"archive/tar"
	"bytes"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"rouse.dev/rouse/internal/testenv/tarscript"
)

func FuzzEntriesStayInside(f *testing.F) {
	tarscript.Seed(f)
	f.Fuzz(func(t *testing.T, script []byte) {
		tarscript.Confine(t, script, func(archive []byte, into string) {
			root, err := os.OpenRoot(into)
			if err != nil {
				t.Fatal(err)
			}
			defer func() { _ = root.Close() }()
			_ = Tar(t.Context(), root, io.NewSectionReader(bytes.NewReader(archive), 0, int64(len(archive))), Limits{Bytes: 100, Entries: 100})
		})
	})
}

// Any bytes stay within the limits, in either format.
func FuzzArchive(f *testing.F) {
	entries := []entry{{name: `lib\a.py`, content: "a"}, {"link", "lib/a.py", tar.TypeSymlink}}
	f.Add(zipOf(entries...))
	f.Add(tarOf(entries...))
	f.Fuzz(func(t *testing.T, archive []byte) {
		for _, open := range []format{Zip, Tar} {
			dir, _ := unpacked(t, open, archive)
			files, size := -1, int64(0)
			_ = filepath.WalkDir(dir, func(path string, _ fs.DirEntry, _ error) error {
				if info, err := os.Lstat(path); err == nil && info.Mode().IsRegular() {
					size = max(size, info.Size())
				}
				files++
				return nil
			})
			if files > 20 || size > 1<<20 {
				t.Errorf("%d files, the largest of %d bytes", files, size)
			}
		}
	})
}
