package datadir_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"rouse.dev/rouse/internal/datadir"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func mode(t *testing.T, path string) os.FileMode {
	t.Helper()
	info, err := os.Stat(path)
	must(t, err)
	return info.Mode().Perm()
}

func TestFolderIsMadePrivate(t *testing.T) {
	existing := t.TempDir()
	must(t, os.Chmod(existing, 0o755))
	must(t, os.Mkdir(filepath.Join(existing, "lost+found"), 0o700))
	for _, path := range []string{existing, filepath.Join(t.TempDir(), "not", "there yet")} {
		d, err := datadir.Open(path)
		must(t, err)
		if got := mode(t, path); got != 0o700 {
			t.Errorf("%s has mode %o", path, got)
		}
		must(t, d.Close())
	}
}

func TestSecondServerIsRefusedUntilTheFirstCloses(t *testing.T) {
	path := t.TempDir()
	first, err := datadir.Open(path)
	must(t, err)
	must(t, datadir.WriteFile(first.Path("state"), []byte("kept")))
	if _, err := datadir.Open(path); err == nil || !strings.Contains(err.Error(), fmt.Sprintf("pid %d)", os.Getpid())) {
		t.Fatalf("second Open: %v", err)
	}
	must(t, first.Close())
	second, err := datadir.Open(path)
	must(t, err)
	if got, err := os.ReadFile(second.Path("state")); string(got) != "kept" {
		t.Errorf("state = %q, %v", got, err)
	}
	must(t, second.Close())
}

func TestRefusedFolderIsLeftUntouched(t *testing.T) {
	for _, c := range []struct{ file, content, want string }{
		{"notes.txt", "mine", "not a Rouse data folder"},
		{"rouse-format", "2\n", "upgrade Rouse"},
		{"rouse-format", "\ufeff2\r\n", "upgrade Rouse"},
		{"rouse-format", "", "does not hold a format version"},
	} {
		path := t.TempDir()
		must(t, os.Chmod(path, 0o755))
		must(t, os.WriteFile(filepath.Join(path, c.file), []byte(c.content), 0o644))
		if _, err := datadir.Open(path); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s holding %q: got %v, want %q", c.file, c.content, err, c.want)
		}
		entries, err := os.ReadDir(path)
		must(t, err)
		if len(entries) != 1 || mode(t, path) != 0o755 {
			t.Errorf("%s holding %q: the folder now has mode %o and holds %v", c.file, c.content, mode(t, path), entries)
		}
	}
}

func TestEverySpellingOfAPathHasOneIdentity(t *testing.T) {
	t.Chdir(t.TempDir())
	first, err := datadir.Open("data")
	must(t, err)
	must(t, first.Close())
	must(t, os.Symlink("data", "link"))
	second, err := datadir.Open("./link/")
	must(t, err)
	must(t, second.Close())
	if first.ID() != second.ID() || !regexp.MustCompile(`^[0-9a-f]{4}$`).MatchString(first.ID()) {
		t.Errorf("IDs %q and %q", first.ID(), second.ID())
	}
	if first.Path("a") != second.Path("a") || !filepath.IsAbs(first.Path()) {
		t.Errorf("paths %q and %q", first.Path("a"), second.Path("a"))
	}
}

func TestTheKeysMayBeAMountButNotAMissingOne(t *testing.T) {
	path := t.TempDir()
	must(t, os.MkdirAll(path+"/pki/lost+found", 0o700))
	dir, err := datadir.Open(path)
	must(t, err)
	must(t, dir.Close())
	must(t, os.Mkdir(path+"/etcd", 0o700))
	if _, err := datadir.Open(path); err == nil || !strings.Contains(err.Error(), "mount it") {
		t.Errorf("with objects and no keys: %v", err)
	}
}

func TestAfterAFailedRestoreOnlyAnotherMayUseTheFolder(t *testing.T) {
	path := t.TempDir()
	if datadir.Fill(path, datadir.Format, func(dir string) error { return os.Mkdir(dir+"/no/such", 0o700) }) == nil {
		t.Fatal("the failure is lost")
	}
	if _, err := datadir.Open(path); err == nil || !strings.Contains(err.Error(), "has not finished") {
		t.Errorf("a start: %v", err)
	}
	must(t, datadir.Fill(path, datadir.Format, func(string) error { return nil }))
}
