package image

import (
	"archive/tar"
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"rouse.dev/rouse/internal/testenv"
)

func unpacked(t *testing.T, layers ...[]byte) *Image {
	t.Helper()
	s := newStore(t)
	load(t, s, saved(imageOf(layers...), "app:v1"))
	return fetch(t, s, "app:v1", Access{})
}

// filesOf mounts img as a container sees it, and lists its files with their content.
func filesOf(t *testing.T, img *Image) (files []string) {
	t.Helper()
	root := t.TempDir()
	lower := append(slices.Clone(img.Layers), t.TempDir()) // with no upper folder, overlayfs wants two
	if err := unix.Mount("overlay", root, "overlay", unix.MS_RDONLY, "lowerdir="+strings.Join(lower, ":")); err != nil {
		testenv.Lacks(t, "needs overlayfs: "+err.Error())
	}
	defer func() { must(0, unix.Unmount(root, 0)) }()
	must(0, fs.WalkDir(os.DirFS(root), ".", func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			files = append(files, path+"="+string(must(os.ReadFile(filepath.Join(root, path)))))
		}
		return err
	}))
	return files
}

func TestLayersStack(t *testing.T) {
	testenv.Root(t)
	base := tarOf(file("d/a", "1"), file("d/b", "1"), file("f", "1"))
	for _, tt := range []struct {
		name  string
		above [][]byte
		want  string
	}{
		{"changed file", [][]byte{tarOf(file("d/a", "2"))}, "d/a=2 d/b=1 f=1"},
		{"removed file", [][]byte{tarOf(file("d/.wh.a", ""))}, "d/b=1 f=1"},
		{"removed folder", [][]byte{tarOf(file(".wh.d", ""))}, "f=1"},
		{"emptied folder", [][]byte{tarOf(file("d/c", "2"), file("d/.wh..wh..opq", ""))}, "d/c=2 f=1"},
		{"folder made again", [][]byte{tarOf(file(".wh.d", "")), tarOf(file("d/c", "3"))}, "d/c=3 f=1"},
		{"repeated layer", [][]byte{tarOf(file(".wh.f", ""), file("g", "2")), base}, "d/a=1 d/b=1 f=1 g=2"},
		{"empty layer", [][]byte{tarOf()}, "d/a=1 d/b=1 f=1"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			if got := strings.Join(filesOf(t, unpacked(t, append([][]byte{base}, tt.above...)...)), " "); got != tt.want {
				t.Errorf("got %s, want %s", got, tt.want)
			}
		})
	}
	if got := filesOf(t, unpacked(t)); len(got) > 0 {
		t.Errorf("an image without layers holds %v", got)
	}
}

func TestLinksAreKept(t *testing.T) {
	root := unpacked(t, tarOf(file("bin/a", "code"), hardLink("bin/b", "bin/a"), hardLink("c", "/bin/a"), symlink("d", "/bin/a"))).Layers[0]
	for _, link := range []string{"bin/b", "c"} {
		if !os.SameFile(must(os.Lstat(filepath.Join(root, "bin/a"))), must(os.Lstat(filepath.Join(root, link)))) {
			t.Errorf("%s is not a hard link", link)
		}
	}
	if target := must(os.Readlink(filepath.Join(root, "d"))); target != "/bin/a" {
		t.Errorf("the symbolic link leads to %s", target)
	}
}

func TestOwnersAndModesAreKeptWhateverTheUmask(t *testing.T) {
	testenv.Root(t)
	defer syscall.Umask(syscall.Umask(0o077))
	tmp, program := folder("tmp/"), file("bin/su", "")
	tmp.Mode = 0o1777
	program.Mode, program.Uid, program.Gid = 0o4755, 7, 8
	root := unpacked(t, tarOf(tmp, program)).Layers[0]
	for path, want := range map[string][3]uint32{".": {0o755}, "bin": {0o755}, "tmp": {0o1777}, "bin/su": {0o4755, 7, 8}} {
		stat := must(os.Stat(filepath.Join(root, path))).Sys().(*syscall.Stat_t)
		if got := [3]uint32{stat.Mode & 0o7777, stat.Uid, stat.Gid}; got != want {
			t.Errorf("%s has mode, user and group %o, want %o", path, got, want)
		}
	}
}

func TestDevicesAndOverlayAttributesAreDropped(t *testing.T) {
	dir := folder("d/")
	dir.PAXRecords = map[string]string{
		"SCHILY.xattr.trusted.overlay.redirect": "/other", "SCHILY.xattr.user.overlay.opaque": "y", "SCHILY.xattr.user.note": "kept",
	}
	root := unpacked(t, tarOf(dir, special(tar.TypeChar, "char", ""), special(tar.TypeBlock, "block", ""), special(tar.TypeFifo, "pipe", ""))).Layers[0]
	if got := namesIn(root); !slices.Equal(got, []string{"d", "pipe"}) {
		t.Errorf("the layer holds %v", got)
	}
	list := make([]byte, 1024)
	if attrs := string(list[:must(unix.Listxattr(filepath.Join(root, "d"), list))]); strings.Contains(attrs, "overlay") {
		t.Errorf("the folder has the attributes %q", attrs)
	}
}

func TestALayerCannotWriteOutsideItsRoot(t *testing.T) {
	const up = "../../../outside" // from store/tmp/LAYER
	for name, entries := range map[string]func(outside string) []entry{
		"dot-dot":                 func(string) []entry { return []entry{file(up+"/file", "changed")} },
		"dot-dot after a folder":  func(string) []entry { return []entry{folder("a/"), file("a/../"+up+"/new", "")} },
		"absolute name":           func(o string) []entry { return []entry{file(o+"/file", "changed")} },
		"through a relative link": func(string) []entry { return []entry{symlink("l", up), file("l/file", "changed")} },
		"through a link":          func(o string) []entry { return []entry{symlink("l", o), file("l/file", "changed"), folder("l/new/")} },
		"through two links": func(string) []entry {
			return []entry{symlink("a", ".."), symlink("b", "a/../../outside"), file("b/new", "")}
		},
		"over a link":            func(o string) []entry { return []entry{symlink("l", o+"/file"), file("l", "changed")} },
		"folder over a link":     func(o string) []entry { return []entry{symlink("l", o), folder("l/"), file("l/new", "")} },
		"link over a folder":     func(o string) []entry { return []entry{folder("l/"), folder("l/file/"), symlink("l", o)} },
		"relative hard link":     func(string) []entry { return []entry{hardLink("h", up+"/file")} },
		"absolute hard link":     func(o string) []entry { return []entry{hardLink("h", o+"/file")} },
		"hard link via a link":   func(o string) []entry { return []entry{symlink("l", o), hardLink("h", "l/file")} },
		"hard link to a link":    func(o string) []entry { return []entry{symlink("l", o+"/file"), hardLink("h", "l")} },
		"whiteout with dot-dot":  func(string) []entry { return []entry{file(up+"/.wh.file", "")} },
		"whiteout of the parent": func(string) []entry { return []entry{file(".wh...", "")} },
		"whiteout via a link": func(o string) []entry {
			return []entry{symlink("l", o), file("l/.wh.new", ""), file("l/.wh..wh..opq", "")}
		},
	} {
		t.Run(name, func(t *testing.T) {
			if name == "whiteout via a link" {
				testenv.Root(t)
			}
			dir := t.TempDir()
			s, outside := must(Open(filepath.Join(dir, "store"))), filepath.Join(dir, "outside")
			must(0, os.Mkdir(outside, 0o700))
			must(0, os.WriteFile(filepath.Join(outside, "file"), []byte("mine"), 0o600))
			state := func() (stats [2]unix.Stat_t) {
				must(0, unix.Lstat(outside, &stats[0]))
				must(0, unix.Lstat(filepath.Join(outside, "file"), &stats[1]))
				return stats
			}
			before := state()

			// A layer may be refused, or be kept with its paths read from its own root.
			if _, err := s.Load(t.Context(), bytes.NewReader(saved(imageOf(tarOf(entries(outside)...)), "app:v1")), ""); err != nil {
				wantSentence(t, err, "cannot be unpacked", "build the image again")
				wantNothingStored(t, s)
			}
			if after := state(); after != before || len(namesIn(outside)) != 1 || len(namesIn(dir)) != 2 {
				t.Errorf("outside was %+v\nand is %+v, holding %v", before, after, namesIn(outside))
			}
		})
	}
}

func TestAMalformedLayerIsRefused(t *testing.T) {
	for name, layer := range map[string][]byte{
		"hard link to nothing": tarOf(hardLink("h", "absent")),
		"link to itself":       tarOf(symlink("l", "l"), file("l/f", "")),
		"file inside a file":   tarOf(file("f", ""), file("f/g", "")),
	} {
		t.Run(name, func(t *testing.T) {
			s := newStore(t)
			_, err := s.Load(t.Context(), bytes.NewReader(saved(imageOf(layer), "app:v1")), "")
			wantSentence(t, err, "cannot be unpacked", "build the image again")
			wantNothingStored(t, s)
		})
	}
}

func TestAWhiteoutInsideAPipeDoesNotHang(t *testing.T) {
	testenv.Root(t)
	root := unpacked(t, tarOf(special(tar.TypeFifo, "pipe", ""), file("pipe/.wh.f", ""), symlink("l", "pipe"), file("l/.wh..wh..opq", ""))).Layers[0]
	if mode := must(os.Lstat(filepath.Join(root, "pipe"))).Mode(); mode.Type() != fs.ModeNamedPipe {
		t.Errorf("the pipe has the mode %v", mode)
	}
}
