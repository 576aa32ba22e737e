package footprint

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"golang.org/x/sys/unix"
)

func TestDroppedPagesLoseNothing(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	content := bytes.Repeat([]byte("a"), 1<<20)
	mapped := func(name string, protection, flags int) (string, []byte) {
		path := filepath.Join(dir, name)
		written := os.WriteFile(path, content, 0o600)
		file, opened := os.Open(path)
		pages, mapErr := unix.Mmap(int(file.Fd()), 0, len(content), protection, flags|unix.MAP_POPULATE)
		if err := errors.Join(err, written, opened, mapErr, file.Close()); err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = unix.Munmap(pages) })
		return path, pages
	}
	resident := func(path string) bool {
		maps, _ := os.ReadFile("/proc/self/smaps")
		return regexp.MustCompile(`(?s)` + regexp.QuoteMeta(path) + `\n.*?Rss: +(\d+)`).FindSubmatch(maps)[1][0] != '0'
	}
	clean, cleanPages := mapped("a database", unix.PROT_READ, unix.MAP_SHARED)
	other, _ := mapped("other", unix.PROT_READ, unix.MAP_SHARED)
	relocated, relocatedPages := mapped("relocated", unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE)
	relocatedPages[0] = 'b'
	if err := unix.Mprotect(relocatedPages, unix.PROT_READ); err != nil {
		t.Fatal(err)
	}

	dropPages([]string{clean, relocated})
	if resident(clean) || !resident(other) {
		t.Errorf("resident: the chosen file %v, the other %v", resident(clean), resident(other))
	}
	if !bytes.Equal(cleanPages, content) || relocatedPages[0] != 'b' {
		t.Error("a page has changed")
	}
}
