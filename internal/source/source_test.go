package source_test

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"rouse.dev/rouse/internal/source"
	"rouse.dev/rouse/internal/testenv"
)

func check[T any](value T, err error) T {
	must(err)
	return value
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}

// write takes pairs of a name and a content, and returns dir.
func write(dir string, files ...string) string {
	for i := 0; i < len(files); i += 2 {
		path := filepath.Join(dir, files[i])
		must(os.MkdirAll(filepath.Dir(path), 0o700))
		must(os.WriteFile(path, []byte(files[i+1]), 0o600))
	}
	return dir
}

func open(t *testing.T, path string) *source.Source {
	t.Helper()
	s, err := source.Open(t.Context(), path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// packed describes each entry but the folders.
func packed(s *source.Source, describe func(*tar.Header) string) (entries []string) {
	for archive := tar.NewReader(check(gzip.NewReader(s.Content()))); ; {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			slices.Sort(entries)
			return entries
		}
		if must(err); h.Typeflag != tar.TypeDir {
			entries = append(entries, describe(h))
		}
	}
}

func names(s *source.Source) []string { return packed(s, func(h *tar.Header) string { return h.Name }) }

func TestAFolderHoldsWhatGitWouldAdd(t *testing.T) {
	repository := t.TempDir()
	git := func(args ...string) string {
		cmd := exec.Command(testenv.Tool(t, "git"), args...)
		cmd.Dir, cmd.Env = filepath.Join(repository, "app"), []string{"HOME=" + t.TempDir(), "GIT_CONFIG_NOSYSTEM=1"}
		return string(check(cmd.Output()))
	}
	write(repository,
		".gitignore", "\ufeff*.log\r\n# caf\r\n/app/anchored\r\n/top\r\nbuild/\r\n!build/kept\r\nspaced  \r\n",
		"app/.gitignore", "# caf\xe9\n!keep.log\ncache/**\n!cache/README\n**/a/b\nd/**/e\n{x,y}\n\\#hash\nv[!0-4]\ntrail\\ \n[broken",
		"app/only/.gitignore", "*\n!*/\n!*.py\n")
	for _, name := range []string{"main.py", "x.log", "keep.log", "sub/keep.log", "sub/y.log", "anchored", "sub/anchored", "top", "build/kept", "sub/build",
		"spaced", "cache/big", "cache/README", "a/a/b", "a/c", "d/e", "d/1/2/e", "d/f", "x", "{x,y}", "#hash", "v1", "v7", "trail ", "trail", "[broken",
		"only/a.txt", "only/a.py", "only/deep/b.txt", "only/deep/b.py"} {
		write(repository, "app/"+name, "text")
	}
	git("init", "-q", "..")
	want := strings.Split(strings.TrimSuffix(git("ls-files", "-z", "--others", "--exclude-standard"), "\x00"), "\x00")
	if got := names(open(t, filepath.Join(repository, "app"))); !slices.Equal(got, want) {
		t.Errorf("packed %q\n  want %q", got, want)
	}
	if got := names(open(t, repository)); slices.ContainsFunc(got, func(name string) bool { return strings.HasPrefix(name, ".git/") }) {
		t.Errorf("packed %q", got)
	}
}

func TestAGitignoreOutsideARepositoryCountsOnlyBelowTheFolder(t *testing.T) {
	dir := write(t.TempDir(), ".gitignore", "*", "app/.git", "gitdir: elsewhere", "app/main.py", "x", "app/.main.py.swp", "x", "app/main.py~", "x")
	if got := names(open(t, filepath.Join(dir, "app"))); !slices.Equal(got, []string{"main.py"}) {
		t.Errorf("packed %q", got)
	}
}

func TestTheSameContentPacksToTheSameBytes(t *testing.T) {
	var sources []*source.Source
	for i, mode := range []os.FileMode{0o700, 0o775} {
		dir := check(filepath.EvalSymlinks(write(t.TempDir(), "main.py", "code", "bin/run", "script")))
		must(errors.Join(os.Chmod(dir+"/bin/run", mode), os.Chtimes(dir+"/main.py", time.Time{}, time.Unix(int64(i), 0)),
			os.Symlink("../main.py", dir+"/bin/near"), os.Symlink(dir+"/main.py", dir+"/bin/full"), os.Symlink("../other", dir+"/out")))
		sources = append(sources, open(t, dir))
	}
	got := packed(sources[0], func(h *tar.Header) string { return fmt.Sprintf("%s %o %s", h.Name, h.Mode, h.Linkname) })
	if want := []string{"bin/full 755 ../main.py", "bin/near 755 ../main.py", "bin/run 755 ", "main.py 644 "}; !slices.Equal(got, want) {
		t.Errorf("packed %q", got)
	}
	if sources[0].Checksum != sources[1].Checksum || !strings.HasPrefix(fmt.Sprint(sources[0].Warnings), "[out is left out") {
		t.Errorf("the sources are %+v and %+v", sources[0], sources[1])
	}
}

func TestSourcesThatAreRefused(t *testing.T) {
	dir := write(t.TempDir(), "big/main.py", "x", "big/data/a", "", "big/model.bin", "", "empty.py", "", "none/.gitignore", "*", "none/a.py", "x")
	must(errors.Join(os.Truncate(dir+"/big/data/a", 100<<20), os.Truncate(dir+"/big/model.bin", 300<<20)))
	for path, want := range map[string]string{
		"big": "model.bin (300.0 MiB), data (100.0 MiB)", "big/model.bin": "at most 256 MiB", "empty.py": "is empty", "none": ".gitignore", "absent": "does not exist",
	} {
		if _, err := source.Open(t.Context(), filepath.Join(dir, path)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", path, err, want)
		}
	}
}

func zipped(files ...string) string {
	var data bytes.Buffer
	archive := zip.NewWriter(&data)
	for i := 0; i < len(files); i += 2 {
		check(io.WriteString(check(archive.Create(files[i])), files[i+1]))
	}
	must(archive.Close())
	return data.String()
}

func TestWatch(t *testing.T) {
	dir := write(t.TempDir(), "app/main.py", "1", "app/.gitignore", "*.log\n", "single.py", "1")
	w := check(source.Watch(dir+"/app", dir+"/single.py"))
	defer w.Close()
	rename := func(name, text string) {
		must(os.Rename(filepath.Join(write(dir, name+".new", text), name+".new"), filepath.Join(dir, name)))
	}
	for _, step := range []struct {
		name   string
		change func()
	}{
		{"a save by renaming", func() { rename("single.py", "22") }},
		{"a second one", func() { rename("single.py", "333") }},
		{"a new subfolder", func() { write(dir, "app/a/b/c.py", "1") }},
		{"a save in it", func() { write(dir, "app/a/b/c.py", "22") }},
		{"a burst", func() {
			for i := range 100 {
				write(dir, fmt.Sprintf("app/%d.py", i), "1")
			}
		}},
		{"the folder's removal", func() { must(os.RemoveAll(dir + "/app")) }},
		{"its return", func() { write(dir, "app/main.py", "1", "app/.gitignore", "*.log\n") }},
	} {
		step.change()
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		if err := w.Next(ctx); err != nil {
			t.Fatalf("%s: %v", step.name, err)
		}
		cancel()
	}
	if !strings.Contains(w.Newest(), "/app/") {
		t.Errorf("the last change is said to be to %s", w.Newest())
	}
	stderr := os.Stderr
	defer func() { _, os.Stderr = os.Stderr.Close(), stderr }()
	os.Stderr = check(os.Create(dir + "/app/nohup.out"))
	write(dir, "app/out.log", "1", "app/.main.py.swp", "1", "beside.py", "1")
	ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
	defer cancel()
	if w.Next(ctx) == nil {
		t.Error("a file that is not packed counts as a change")
	}
}
