// Package tarscript makes archives from a fuzzer's bytes. Mutations of an archive itself would seldom get past its checksums.
package tarscript

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

const kinds = "0125634"

// Tar takes each three bytes for an entry: its kind, its name and its link's target. The names lead no further than to
// outside, and the folder beside it.
func Tar(script []byte, outside string) []byte {
	names := []string{"a", "b", "a/b", "a/a", "b/a/kept", "a/kept", "./a/", ".", "..", "../outside", "../outside/kept", "a/../../new", "a/.wh.b", "", outside, outside + "/kept"}
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for step := range slices.Chunk(script[:min(len(script), 24)/3*3], 3) {
		h := &tar.Header{Typeflag: kinds[int(step[0])%len(kinds)], Name: names[int(step[1])%len(names)], Linkname: names[int(step[2])%len(names)], Mode: 0o6755}
		if h.Typeflag == tar.TypeReg {
			h.Size = 1
		}
		if w.WriteHeader(h) == nil {
			_, _ = w.Write(make([]byte, h.Size))
		}
	}
	_ = w.Close()
	return archive.Bytes()
}

// Seed adds scripts that write through links.
func Seed(f *testing.F) {
	for _, script := range [][]byte{{3, 0, 0, 0, 2, 0}, {2, 0, 9, 0, 5, 0}, {2, 0, 15, 0, 0, 0}, {1, 0, 10, 0, 0, 0}, {4, 1, 0, 5, 0, 0}} {
		f.Add(script)
	}
}

// Confine fails if unpack changes anything beside its folder, or leaves in it a special or set-ID file.
func Confine(t *testing.T, script []byte, unpack func(archive []byte, into string)) {
	top := t.TempDir()
	into, outside := filepath.Join(top, "into"), filepath.Join(top, "outside")
	for _, err := range []error{os.Mkdir(into, 0o700), os.Mkdir(outside, 0o700), os.WriteFile(outside+"/kept", []byte("kept"), 0o600)} {
		if err != nil {
			t.Fatal(err)
		}
	}
	unpack(Tar(script, outside), into)
	beside, _ := os.ReadDir(top)
	others, _ := os.ReadDir(outside)
	if kept, _ := os.ReadFile(outside + "/kept"); len(beside) != 2 || len(others) != 1 || string(kept) != "kept" {
		t.Errorf("beside the folder are %v and %v, with %q", beside, others, kept)
	}
	if err := filepath.WalkDir(into, func(path string, _ fs.DirEntry, _ error) error {
		info, err := os.Lstat(path)
		if err == nil && info.Mode()&^(fs.ModePerm|fs.ModeDir|fs.ModeSymlink) != 0 {
			t.Errorf("%s is %v", path, info.Mode())
		}
		return err
	}); err != nil {
		t.Error(err)
	}
}
