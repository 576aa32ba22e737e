package unpack

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"rouse.dev/rouse/internal/testenv"
)

type entry struct {
	name, content string
	kind          byte
}

func tarOf(entries ...entry) []byte {
	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, e := range entries {
		if e.kind != 0 {
			_ = w.WriteHeader(&tar.Header{Name: e.name, Typeflag: e.kind, Linkname: e.content})
			continue
		}
		_ = w.WriteHeader(&tar.Header{Name: e.name, Mode: 0o4755, Size: int64(len(e.content))})
		_, _ = io.WriteString(w, e.content)
	}
	_ = w.Close()
	return archive.Bytes()
}

func zipOf(entries ...entry) []byte {
	var archive bytes.Buffer
	w := zip.NewWriter(&archive)
	for _, e := range entries {
		header := &zip.FileHeader{Name: e.name, Method: zip.Deflate}
		if e.kind == tar.TypeSymlink {
			header.SetMode(fs.ModeSymlink | 0o777)
		}
		file, _ := w.CreateHeader(header)
		_, _ = io.WriteString(file, e.content)
	}
	_ = w.Close()
	return archive.Bytes()
}

type format func(context.Context, *os.Root, *io.SectionReader, Limits) error

// unpacked returns a folder whose parent holds nothing else.
func unpacked(t *testing.T, open format, archive []byte) (string, error) {
	dir := filepath.Join(t.TempDir(), "code")
	_ = os.Mkdir(dir, 0o700)
	root, err := os.OpenRoot(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = root.Close() }()
	err = open(t.Context(), root, io.NewSectionReader(bytes.NewReader(archive), 0, int64(len(archive))), Limits{Bytes: 1 << 20, Entries: 20})
	if beside, _ := os.ReadDir(filepath.Dir(dir)); len(beside) != 1 {
		t.Errorf("written outside the folder: %v", beside)
	}
	return dir, err
}

func TestEveryFormatGivesTheSameFiles(t *testing.T) {
	entries := []entry{{name: "./lib/a.py", content: "a"}, {"link", "lib/a.py", tar.TypeSymlink}}
	check := func(name string, open format, archive []byte) {
		dir, err := unpacked(t, open, archive)
		content, _ := os.ReadFile(filepath.Join(dir, "link"))
		if info, _ := os.Stat(filepath.Join(dir, "link")); err != nil || string(content) != "a" || info.Mode()&fs.ModeSetuid != 0 {
			t.Errorf("%s: %q, %v", name, content, err)
		}
	}
	check("zip", Zip, zipOf(entries...))
	check("a zip from Windows", Zip, zipOf(entry{name: `lib\`}, entry{name: `lib\a.py`, content: "a"}, entries[1]))
	check("tar", Tar, tarOf(entries...))
	for _, tool := range []string{"gzip", "bzip2", "xz"} {
		command := exec.Command(testenv.Tool(t, tool), "-9")
		command.Stdin = bytes.NewReader(tarOf(entries...))
		archive, err := command.Output()
		if err != nil {
			t.Fatal(err)
		}
		check(tool, Tar, archive)
	}
}

func TestABadArchiveIsRefusedWithItsFault(t *testing.T) {
	many := make([]entry, 21)
	for i := range many {
		many[i].name = "same"
	}
	for name, c := range map[string]struct {
		entries []entry
		want    string
	}{
		"a parent":                  {[]entry{{name: "../out"}}, "outside"},
		"an absolute name":          {[]entry{{name: "/out"}}, "outside"},
		"through a link":            {[]entry{{"up", "..", tar.TypeSymlink}, {name: "up/out"}}, "cannot be unpacked"},
		"over a link":               {[]entry{{"out", "../out", tar.TypeSymlink}, {name: "out", content: "x"}}, "cannot be unpacked"},
		"too many bytes":            {[]entry{{name: "a", content: strings.Repeat("0", 1<<20)}, {name: "b", content: "0"}}, "more than 1 MiB"},
		"too many entries":          {many, "more than 20 files"},
		"implied folders":           {[]entry{{name: strings.Repeat("d/", 30) + "f"}}, "more than 20 files"},
		"through a link to nothing": {[]entry{{"l", strings.Repeat("d/", 100), tar.TypeSymlink}, {name: "l/x/f"}}, "cannot be unpacked"},
		"too deep":                  {[]entry{{name: strings.Repeat("d/", 70) + "f"}}, "nested"},
	} {
		_, tarErr := unpacked(t, Tar, tarOf(c.entries...))
		_, zipErr := unpacked(t, Zip, zipOf(c.entries...))
		for _, err := range []error{tarErr, zipErr} {
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("%s: %v, want %q", name, err, c.want)
			}
		}
	}
	var cut bytes.Buffer
	packer := gzip.NewWriter(&cut)
	_, _ = packer.Write(tarOf(entry{name: "a", content: strings.Repeat("text", 5000)}))
	_ = packer.Close()
	var negative bytes.Buffer
	w := tar.NewWriter(&negative)
	if err := errors.Join(w.WriteHeader(&tar.Header{Name: "d/", Typeflag: tar.TypeDir, Size: -1 << 40, Format: tar.FormatGNU}), w.Close()); err != nil {
		t.Fatal(err)
	}
	for name, archive := range map[string][]byte{
		"a negative size": negative.Bytes(),
		"a hard link out": tarOf(entry{"out", "../../x", tar.TypeLink}), "a pipe": tarOf(entry{"pipe", "", tar.TypeFifo}),
		"text": []byte(strings.Repeat("print('hello')\n", 100)), "cut short": cut.Bytes()[:cut.Len()/2],
	} {
		if _, err := unpacked(t, Tar, archive); err == nil {
			t.Errorf("%s was unpacked", name)
		}
	}
}
