package archive

import (
	"archive/tar"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// claim returns a data folder, and a claim in it.
func claim(t *testing.T) (dir, files string) {
	dir = t.TempDir()
	files = filepath.Join(dir, "claims/a/b")
	must(t, os.MkdirAll(files, 0o700))
	return dir, files
}

func roundTrip(t *testing.T, dir string) (files string, warnings []string) {
	to := t.TempDir()
	warnings, err := unpack(pack(t, func(w *Writer) error { return w.Tree(dir, "claims", true) }), to)
	must(t, err)
	return filepath.Join(to, "claims/a/b"), warnings
}

func TestAFileOfHolesCostsOnlyItsData(t *testing.T) {
	const size = 1 << 40
	dir, files := claim(t)
	file, err := os.Create(filepath.Join(files, "disk.img"))
	must(t, err, file.Truncate(size))
	places := []int64{0, 1 << 20, size / 2}
	for _, at := range places {
		_, err := file.WriteAt(fmt.Append(nil, "at ", at), at)
		must(t, err)
	}
	must(t, file.Close())

	files, _ = roundTrip(t, dir)
	file, err = os.Open(filepath.Join(files, "disk.img"))
	var stat unix.Stat_t
	must(t, err, unix.Fstat(int(file.Fd()), &stat))
	defer func() { _ = file.Close() }()
	if stat.Size != size || stat.Blocks*512 > leastHoles {
		t.Errorf("it has %d bytes in %d blocks", stat.Size, stat.Blocks)
	}
	for _, at := range places {
		got := make([]byte, 20)
		if _, err := file.ReadAt(got, at); err != nil || strings.TrimRight(string(got), "\x00") != fmt.Sprint("at ", at) {
			t.Errorf("at %d: %q, %v", at, got, err)
		}
	}
}

func TestALeasedFileIsLeftOutWithAWarning(t *testing.T) {
	dir, files := claim(t)
	file, err := os.Create(filepath.Join(files, "held"))
	must(t, err)
	defer func() { _ = file.Close() }()
	_, err = unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK)
	must(t, err)
	if _, warnings := roundTrip(t, dir); !strings.Contains(fmt.Sprint(warnings), `held" is left out`) {
		t.Errorf("the warnings are %q", warnings)
	}
}

func TestNoHardLinkLeadsThroughAReplacedFolder(t *testing.T) {
	to, check := sandbox(t)
	defer check()
	warnings, err := unpack(pack(t, entries(
		tar.Header{Typeflag: tar.TypeReg, Name: "claims/key"},
		tar.Header{Typeflag: tar.TypeDir, Name: "claims/a/b", Mode: 0o700},
		tar.Header{Typeflag: tar.TypeDir, Name: "claims/a/b/d", Mode: 0o700},
		tar.Header{Typeflag: tar.TypeReg, Name: "claims/a/b/d/key"},
		tar.Header{Typeflag: tar.TypeSymlink, Name: "claims/a/b/d", Linkname: "../.."},
		tar.Header{Typeflag: tar.TypeLink, Name: "claims/a/b/mine", Linkname: "claims/a/b/d/key"},
		outward, tar.Header{Typeflag: tar.TypeLink, Name: "claims/a/b/mine", Linkname: "claims/a/b/link/file"},
	)), to)
	must(t, err)
	if _, err := os.Lstat(filepath.Join(to, "claims/a/b/mine")); !errors.Is(err, fs.ErrNotExist) || !strings.Contains(fmt.Sprint(warnings), "mine") {
		t.Errorf("got %v, and the warnings %q", err, warnings)
	}
}
