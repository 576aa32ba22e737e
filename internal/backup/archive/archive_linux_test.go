package archive

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/klauspost/compress/zstd"
	"golang.org/x/sys/unix"

	"rouse.dev/rouse/internal/testenv"
)

var tops = []string{"claims"}

func must(t testing.TB, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func pack(t testing.TB, fill func(*Writer) error) []byte {
	t.Helper()
	var file bytes.Buffer
	w, err := NewWriter(&file, Header{Root: os.Geteuid() == 0})
	must(t, err)
	must(t, fill(w), w.Close())
	return file.Bytes()
}

func entries(headers ...tar.Header) func(*Writer) error {
	return func(w *Writer) (err error) {
		for _, header := range headers {
			header.Mode = 0o700
			err = errors.Join(err, w.entries.WriteHeader(&header))
		}
		return err
	}
}

func unpack(file []byte, dir string) (warnings []string, err error) {
	r, err := NewReader(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	defer r.Close()
	if dir == "" {
		err = r.Verify()
	} else {
		err = r.Extract(dir, tops)
	}
	return r.Warnings, err
}

func list(t testing.TB, dir string) string {
	t.Helper()
	var text strings.Builder
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil {
			return err
		}
		stat, attribute := info.Sys().(*syscall.Stat_t), make([]byte, 100)
		fmt.Fprintf(&text, "\n%q %v %d:%d %d", path[len(dir):], info.Mode(), stat.Uid, stat.Gid, stat.Nlink)
		for _, name := range []string{"user.note", "trusted.overlay.opaque", "security.capability"} {
			n, _ := unix.Lgetxattr(path, name, attribute)
			fmt.Fprintf(&text, " %q", attribute[:max(n, 0)])
		}
		if link, err := os.Readlink(path); err == nil {
			fmt.Fprint(&text, link)
		} else if fmt.Fprint(&text, info.ModTime()); info.Mode().IsRegular() {
			content, _ := os.ReadFile(path)
			text.Write(content)
		}
		return nil
	}))
	return text.String()
}

func TestATreeComesBackAsItWas(t *testing.T) {
	testenv.Root(t)
	from, to, outside := t.TempDir(), t.TempDir(), t.TempDir()
	top := filepath.Join(from, "claims/ns/data")
	in := func(name string) string { return filepath.Join(top, name) }
	mayBind := []byte("\x01\x00\x00\x02\x00\x04\x00\x00" + strings.Repeat("\x00", 12))
	must(t, os.WriteFile(outside+"/secret", []byte("not for a backup"), 0o600), os.MkdirAll(in("closed/empty"), 0o755),
		os.WriteFile(in("closed/program"), []byte("content"), 0o600), os.Chown(in("closed/program"), 1000, 3_000_000), os.Chmod(in("closed/program"), 0o755|fs.ModeSetuid),
		unix.Setxattr(in("closed/program"), "security.capability", mayBind, 0), os.Chtimes(in("closed/program"), time.Time{}, time.Unix(1e9, 123456789)),
		os.Link(in("closed/program"), in("second name \xff")), os.Symlink(outside, in("link")), os.Lchown(in("link"), 7, 8),
		unix.Mkfifo(in("pipe"), 0o640), unix.Mknod(in("whiteout"), unix.S_IFCHR, 0),
		unix.Setxattr(in("closed"), "trusted.overlay.opaque", []byte("y"), 0), unix.Setxattr(top, "user.note", []byte("a\x00b"), 0), os.Chmod(in("closed"), 0o500|fs.ModeSetgid))

	warnings, err := unpack(pack(t, func(w *Writer) error {
		return errors.Join(w.Tree(from, "claims", true), w.Tree(from, "absent", true))
	}), to)
	must(t, err)
	if got, want := list(t, to+"/claims"), list(t, from+"/claims"); got != want || len(warnings) > 0 {
		t.Errorf("got%s\nwant%s\nwith the warnings %q", got, want, warnings)
	}
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestAFileThatShrinksWhileItIsReadGetsAWarning(t *testing.T) {
	from := t.TempDir()
	path := filepath.Join(from, "claims")
	must(t, os.WriteFile(path, make([]byte, 4<<20), 0o600))
	var file bytes.Buffer
	w, err := NewWriter(writerFunc(func(p []byte) (int, error) {
		must(t, os.Truncate(path, 0))
		return file.Write(p)
	}), Header{})
	must(t, err)
	must(t, w.Tree(from, "claims", true), w.Close())
	if warnings, err := unpack(file.Bytes(), ""); err != nil || len(warnings) != 1 || warnings[0] != `"claims" changed while it was read` {
		t.Errorf("%q, %v", warnings, err)
	}
}

func plain(t testing.TB, file []byte) []byte {
	decoder, err := zstd.NewReader(bytes.NewReader(file))
	must(t, err)
	defer decoder.Close()
	text, err := io.ReadAll(decoder)
	must(t, err)
	return text
}

var encoder, _ = zstd.NewWriter(nil, zstd.WithWindowSize(1<<16), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))

func compress(text []byte) []byte { return encoder.EncodeAll(text, nil) }

func TestNoCutOrChangedArchivePassesForWhole(t *testing.T) {
	file := pack(t, func(w *Writer) error { return w.Bytes("claims/file", []byte("the content")) })
	if _, err := unpack(file, ""); err != nil {
		t.Fatal(err)
	}
	whole := plain(t, file)
	for i := range file {
		if _, err := unpack(file[:i], ""); err == nil {
			t.Errorf("it passes when cut at %d of %d", i, len(file))
		}
		changed := bytes.Clone(file)
		changed[i] ^= 0x10
		if _, err := unpack(changed, ""); err == nil && !bytes.Equal(plain(t, changed), whole) {
			t.Errorf("it passes with byte %d changed", i)
		}
	}
	for name, other := range map[string][]byte{
		"other content, compressed anew": compress(bytes.Replace(whole, []byte("the content"), []byte("THE content"), 1)),
		"a cut between two entries":      compress(whole[:4*512]),
		"two backups in one file":        append(bytes.Clone(file), file...),
	} {
		if _, err := unpack(other, ""); !errors.Is(err, ErrDamaged) {
			t.Errorf("%s: %v", name, err)
		}
	}
	if _, err := unpack(compress(bytes.Replace(whole, []byte(`"format":1`), []byte(`"format":2`), 1)), ""); !errors.Is(err, ErrNewer) {
		t.Errorf("a newer format: %v", err)
	}
	if _, err := unpack(whole, ""); !errors.Is(err, errNoBackup) {
		t.Errorf("another kind of file: %v", err)
	}
}

// sandbox returns a folder to extract into, and a check that all beside it is as it was.
func sandbox(t testing.TB) (dir string, check func()) {
	around := t.TempDir()
	dir = filepath.Join(around, "1/2/3/4/data")
	outside := filepath.Join(dir, "../outside")
	must(t, os.MkdirAll(dir, 0o700), os.Mkdir(outside, 0o700), os.WriteFile(outside+"/file", []byte("kept"), 0o600))
	before := list(t, outside)
	return dir, func() {
		t.Helper()
		if beside, _ := os.ReadDir(filepath.Dir(dir)); len(beside) != 2 || list(t, outside) != before {
			t.Errorf("beside the folder are %v, with%s", beside, list(t, outside))
		}
	}
}

var (
	deep    = tar.Header{Typeflag: tar.TypeDir, Name: "claims/a/b"}
	outward = tar.Header{Typeflag: tar.TypeSymlink, Name: "claims/a/b/link", Linkname: "../../../../outside"}
	escapes = map[string][]tar.Header{
		"a name that climbs":         {{Typeflag: tar.TypeReg, Name: "claims/../../outside/new"}},
		"a name of the folder's own": {{Typeflag: tar.TypeReg, Name: "rouse-format"}},
		"a link in the layout":       {{Typeflag: tar.TypeSymlink, Name: "claims", Linkname: "../outside"}, {Typeflag: tar.TypeReg, Name: "claims/new"}},
		"a file through a link":      {deep, outward, {Typeflag: tar.TypeReg, Name: "claims/a/b/link/new"}},
		"a hard link that climbs":    {deep, {Typeflag: tar.TypeLink, Name: "claims/a/b/new", Linkname: "../outside/file"}},
		"a device":                   {deep, {Typeflag: tar.TypeBlock, Name: "claims/a/b/new"}},
	}
)

func TestNoEntryLeavesTheFolder(t *testing.T) {
	for name, headers := range escapes {
		dir, check := sandbox(t)
		if _, err := unpack(pack(t, entries(headers...)), dir); err == nil {
			t.Errorf("%s is taken", name)
		}
		check()
	}
	dir, check := sandbox(t)
	absolute := tar.Header{Typeflag: tar.TypeReg, Name: filepath.Join(dir, "../outside/new")}
	if _, err := unpack(pack(t, entries(absolute)), dir); err == nil {
		t.Error("an absolute name is taken")
	}
	_, err := unpack(pack(t, entries(deep, outward, tar.Header{Typeflag: tar.TypeDir, Name: outward.Name}, tar.Header{Typeflag: tar.TypeReg, Name: outward.Name + "/new"})), dir)
	if _, missing := os.Stat(filepath.Join(dir, outward.Name, "new")); err != nil || missing != nil {
		t.Errorf("a folder in the place of a link: %v, %v", err, missing)
	}
	check()
}

// The input is the tar, which the compression would hide from the fuzzer.
func FuzzReadingAnArchive(f *testing.F) {
	f.Add(plain(f, pack(f, func(w *Writer) error { return w.Bytes("claims/file", []byte("content")) })))
	f.Fuzz(func(t *testing.T, text []byte) {
		_, _ = unpack(text, "")
		if _, err := unpack(compress(text), ""); err == nil && !bytes.Contains(text, []byte(checksumName)) {
			t.Error("it passes with no checksum")
		}
	})
}

// Each line of the input is an entry's kind, its name and its link. Their parts are few, so that they meet.
func FuzzExtractingEntries(f *testing.F) {
	f.Add("5cab\n2cabl ....o\n0cabln\n1cabn cablf\n5cabl\n6cablp")
	parts := map[rune]string{'c': "claims", '.': "..", 'o': "outside", 'f': "file", 'a': "a", 'b': "b", 'l': "l", 'n': "n", 'p': "."}
	spell := func(short string) string {
		var name []string
		for _, letter := range short {
			if parts[letter] != "" && (letter != '.' || strings.Count(short, ".") < 5) { // which keeps a fault within the sandbox
				name = append(name, parts[letter])
			}
		}
		return strings.Join(name, "/")
	}
	f.Fuzz(func(t *testing.T, lines string) {
		file := pack(t, func(w *Writer) error {
			for line := range strings.Lines(lines) {
				name, link, _ := strings.Cut(line[1:], " ")
				_ = entries(tar.Header{Typeflag: '0' + line[0]%8, Name: spell(name), Linkname: spell(link)})(w) // some cannot be written
			}
			return nil
		})
		dir, check := sandbox(t)
		_, _ = unpack(file, dir)
		check()
	})
}
