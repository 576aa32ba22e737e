package image

import (
	"archive/tar"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
)

// TestMain keeps the tests away from the user's logins and from every registry but their own.
func TestMain(m *testing.M) {
	for _, key := range []string{"HOME", "DOCKER_CONFIG", "REGISTRY_AUTH_FILE", "XDG_CONFIG_HOME", "XDG_RUNTIME_DIR"} {
		must(0, os.Setenv(key, filepath.Join(os.DevNull, "absent")))
	}
	registryTransport.Proxy = func(r *http.Request) (*url.URL, error) { // it is asked before each connection
		if r.URL.Hostname() != "127.0.0.1" {
			return nil, errors.New("tests stay on loopback")
		}
		return nil, nil
	}
	m.Run()
}

// must is for steps that prepare a test.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

type entry struct {
	tar.Header
	content string
}

func file(name, content string) entry {
	return entry{tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644, Size: int64(len(content))}, content}
}

func special(kind byte, name, target string) entry {
	return entry{Header: tar.Header{Typeflag: kind, Name: name, Linkname: target, Mode: 0o755}}
}

func folder(name string) entry           { return special(tar.TypeDir, name, "") }
func symlink(name, target string) entry  { return special(tar.TypeSymlink, name, target) }
func hardLink(name, target string) entry { return special(tar.TypeLink, name, target) }

func tarOf(entries ...entry) []byte {
	var buf bytes.Buffer
	out := tar.NewWriter(&buf)
	for _, e := range entries {
		must(0, out.WriteHeader(&e.Header))
		must(io.WriteString(out, e.content))
	}
	must(0, out.Close())
	return buf.Bytes()
}

// imageOf makes an image for this machine from tars, the lowest first.
func imageOf(layers ...[]byte) v1.Image { return imageFor(platform.Architecture, layers...) }

func imageFor(arch string, layers ...[]byte) v1.Image {
	img := must(mutate.ConfigFile(empty.Image, &v1.ConfigFile{OS: "linux", Architecture: arch, RootFS: v1.RootFS{Type: "layers"}}))
	for _, data := range layers {
		layer := must(tarball.LayerFromOpener(func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(data)), nil }))
		img = must(mutate.AppendLayers(img, layer))
	}
	return img
}

// saying is an image whose one file, "says", holds text.
func saying(text string) v1.Image { return imageOf(tarOf(file("says", text))) }

// indexOf holds an image for each of archs, such as "arm64" or "arm64/v8", which says just that.
func indexOf(archs ...string) v1.ImageIndex {
	var list v1.ImageIndex = empty.Index
	for _, arch := range archs {
		p := must(v1.ParsePlatform("linux/" + arch))
		if arch == "unknown" {
			p.OS = arch
		}
		img := imageFor(p.Architecture, tarOf(file("says", arch)))
		list = mutate.AppendManifests(list, mutate.IndexAddendum{Add: img, Descriptor: v1.Descriptor{Platform: p}})
	}
	return list
}

// saved is img in the format of docker save.
func saved(img v1.Image, tags ...string) []byte {
	images := map[name.Reference]v1.Image{}
	for _, tag := range tags {
		images[must(name.NewTag(tag))] = img
	}
	var buf bytes.Buffer
	must(0, tarball.MultiRefWrite(images, &buf))
	return buf.Bytes()
}

func newStore(t *testing.T) *Store { return must(Open(t.TempDir())) }

func load(t *testing.T, s *Store, archive []byte) []Info {
	t.Helper()
	infos, err := s.Load(t.Context(), bytes.NewReader(archive), "")
	if err != nil {
		t.Fatal(err)
	}
	return infos
}

func tryFetch(ctx context.Context, s *Store, ref string, a Access) (*Image, error) {
	pinned, err := s.Resolve(ctx, ref, a)
	if err != nil {
		return nil, err
	}
	return s.Get(ctx, pinned, a)
}

func fetch(t *testing.T, s *Store, ref string, a Access) *Image {
	t.Helper()
	img, err := tryFetch(t.Context(), s, ref, a)
	if err != nil {
		t.Fatal(err)
	}
	return img
}

func wantSays(t *testing.T, img *Image, want string) {
	t.Helper()
	if got, err := os.ReadFile(filepath.Join(img.Layers[0], "says")); string(got) != want {
		t.Errorf("%s says %q (%v), want %q", img.Ref, got, err, want)
	}
}

// wantSentence checks for one sentence that gives the cause, and after a semicolon the remedy.
func wantSentence(t *testing.T, err error, cause, remedy string) {
	t.Helper()
	text := fmt.Sprint(err)
	_, rest, found := strings.Cut(text, cause)
	_, rest, _ = strings.Cut(rest, "; ")
	if !found || !strings.Contains(rest, remedy) || strings.Contains(text, "\n") || strings.Contains(text, ". ") {
		t.Errorf("got %q, want one sentence with %q and then %q", text, cause, remedy)
	}
}

func namesIn(dir string) (names []string) {
	for _, e := range must(os.ReadDir(dir)) {
		names = append(names, e.Name())
	}
	return names
}

func wantNothingStored(t *testing.T, s *Store) {
	t.Helper()
	if images, unfinished := s.List(), namesIn(s.tmpDir()); len(images)+len(unfinished) > 0 {
		t.Errorf("the store holds %v, and unfinished %v", images, unfinished)
	}
}
