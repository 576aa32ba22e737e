package image

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/tarball"
	"github.com/klauspost/compress/zstd"

	"rouse.dev/rouse/internal/image/pack"
)

const (
	containerdName = "io.containerd.image.name"
	ociRefName     = "org.opencontainers.image.ref.name"
)

func annotated(content mutate.Appendable, key, value string) mutate.IndexAddendum {
	return mutate.IndexAddendum{Add: content, Descriptor: v1.Descriptor{Annotations: map[string]string{key: value}}}
}

func ociArchive(t *testing.T, contents ...mutate.IndexAddendum) []byte {
	dir := t.TempDir()
	must(layout.Write(dir, mutate.AppendManifests(empty.Index, contents...)))
	var buf bytes.Buffer
	out := tar.NewWriter(&buf)
	must(0, errors.Join(out.AddFS(os.DirFS(dir)), out.Close()))
	return buf.Bytes()
}

// savedByHand is an archive of docker save whose configuration claims the layers of like.
func savedByHand(like v1.Image, layers string, files ...entry) []byte {
	return tarOf(append(files,
		file("config.json", string(must(like.RawConfigFile()))),
		file("manifest.json", fmt.Sprintf(`[{"Config":"config.json","RepoTags":["app:v1"],"Layers":[%s]}]`, layers)))...)
}

func gzipped(data []byte) []byte {
	var buf bytes.Buffer
	w := gzip.NewWriter(&buf)
	must(w.Write(data))
	must(0, w.Close())
	return buf.Bytes()
}

func zstded(data []byte) []byte { return must(zstd.NewWriter(nil)).EncodeAll(data, nil) }

func TestALoadedImageNeedsNoRegistry(t *testing.T) {
	layer := tarOf(file("says", "hi"))
	img := imageOf(layer)
	for format, archive := range map[string][]byte{
		"docker save":  saved(img, "app:v1"),
		"gzip":         gzipped(saved(img, "app:v1")),
		"zstd":         zstded(saved(img, "app:v1")),
		"zstd layer":   savedByHand(img, `"layer"`, file("layer", string(zstded(layer)))),
		"linked layer": savedByHand(img, `"b/layer.tar"`, symlink("b/layer.tar", "../a/layer.tar"), file("./a/layer.tar", string(layer))),
		"containerd":   ociArchive(t, annotated(img, containerdName, "docker.io/library/app:v1")),
		"OCI":          ociArchive(t, annotated(img, ociRefName, "app:v1")),
	} {
		t.Run(format, func(t *testing.T) {
			s := newStore(t)
			infos := load(t, s, archive)
			if len(infos) != 1 || !infos[0].Loaded || infos[0].Size != 2 || !slices.Equal(infos[0].Tags, []string{"index.docker.io/library/app:v1"}) {
				t.Fatalf("loaded %+v", infos)
			}
			s = must(Open(s.dir))
			for _, ref := range []string{"app:v1", "docker.io/library/app:v1", infos[0].Ref} {
				wantSays(t, fetch(t, s, ref, Access{}), "hi")
			}
			wantSays(t, fetch(t, s, "app:v1", Access{Never: true}), "hi")
		})
	}
}

func TestAnOCIArchiveKeepsItsDigests(t *testing.T) {
	s, one, list := newStore(t), saying("one"), indexOf("mips", platform.Architecture)
	load(t, s, ociArchive(t, annotated(one, containerdName, "dev.local/one:v1"), annotated(list, containerdName, "dev.local/many:v1")))
	wantSays(t, fetch(t, s, "dev.local/one@"+must(one.Digest()).String(), Access{}), "one")
	wantSays(t, fetch(t, s, "dev.local/many@"+must(list.Digest()).String(), Access{}), platform.Architecture)
}

func TestLoadUnderAnotherName(t *testing.T) {
	for _, archive := range [][]byte{saved(saying("hi"), "app:v1", "app:v2"), ociArchive(t, annotated(saying("hi"), ociRefName, "latest"))} {
		s := newStore(t)
		infos, err := s.Load(t.Context(), bytes.NewReader(archive), "dev.local/mine")
		if err != nil || len(infos) != 1 || !slices.Equal(infos[0].Tags, []string{"dev.local/mine:latest"}) {
			t.Fatalf("loaded %+v, %v", infos, err)
		}
		wantSays(t, fetch(t, s, "dev.local/mine", Access{}), "hi")
	}
}

func TestLoadingATagAgainMovesIt(t *testing.T) {
	s := newStore(t)
	old := load(t, s, saved(saying("old"), "app:v1"))[0].Ref
	load(t, s, saved(saying("new"), "app:v1"))
	wantSays(t, fetch(t, s, "app:v1", Access{}), "new")
	wantSays(t, fetch(t, s, old, Access{}), "old")
}

func TestAPackedProgramLoads(t *testing.T) {
	program := filepath.Join(t.TempDir(), "program")
	must(0, os.WriteFile(program, []byte("code"), 0o600))
	var archive bytes.Buffer
	must(0, pack.Binary(&archive, "dev.local/app", program, pack.Options{Path: "bin/app", Files: map[string][]byte{"/says": []byte("hi")}}))
	s := newStore(t)
	load(t, s, archive.Bytes())

	img := fetch(t, s, "dev.local/app", Access{})
	wantSays(t, img, "hi")
	if mode := must(os.Stat(filepath.Join(img.Layers[0], img.Entrypoint[0]))).Mode(); mode != 0o755 || img.User != "65532" {
		t.Errorf("the program has the mode %v and runs as %q", mode, img.User)
	}
}

func TestABadArchiveStoresNothing(t *testing.T) {
	img := saying("hi")
	good := saved(img, "app:v1")
	var two bytes.Buffer
	must(0, tarball.MultiWrite(map[name.Tag]v1.Image{must(name.NewTag("one")): img, must(name.NewTag("two")): saying("two")}, &two))
	oci := ociArchive(t, annotated(img, containerdName, "app:v1"))
	garbled := gzipped(good)
	copy(garbled[len(garbled)/2:], bytes.Repeat([]byte{0xff}, 32))
	outside := filepath.Join(t.TempDir(), "layer")
	must(0, os.WriteFile(outside, tarOf(file("says", "hi")), 0o600))
	var deep [][]byte
	for range maxLayers + 1 {
		deep = append(deep, tarOf())
	}

	for _, tt := range []struct {
		name              string
		archive           []byte
		as, cause, remedy string
	}{
		{"empty", nil, "", "not an image archive", "docker save"},
		{"text", []byte(strings.Repeat("text\n", 200)), "", "not an image archive", "docker save"},
		{"docker export", tarOf(file("bin/sh", "")), "", "not an image archive", "docker save"},
		{"cut short", good[:600], "", "cut short", "again"},
		{"garbled gzip", garbled, "", "it is ", "save"},
		{"damaged manifest", tarOf(file("manifest.json", "[")), "", "manifest.json is damaged", "again"},
		{"missing layer", savedByHand(img, `"layer"`), "", `lacks the file "layer"`, "again"},
		{"layer outside", savedByHand(img, fmt.Sprintf("%q", outside)), "", "lacks the file", "again"},
		{"link outside", savedByHand(img, `"layer"`, symlink("layer", outside)), "", "lacks the file", "again"},
		{"too few layers", savedByHand(img, ""), "", "has 0 layers", "again"},
		{"too many layers", saved(imageOf(deep...), "app:v1"), "", "the limit is 128", "fewer"},
		{"changed layer", savedByHand(img, `"layer"`, file("layer", string(tarOf(file("says", "ho"))))), "", "does not match its digest", "again"},
		{"layer that is no tar", savedByHand(img, `"layer"`, file("layer", strings.Repeat("x", 600))), "", "cut short or damaged", "again"},
		{"changed blob", bytes.Replace(oci, []byte(`"os":"linux"`), []byte(`"os":"Linux"`), 1), "", "does not match its digest", "again"},
		{"no name", ociArchive(t, annotated(img, ociRefName, "latest")), "", "without a name", "--name"},
		{"bad name", good, "App", "not an image name", "lower case"},
		{"false digest", good, "app@sha256:" + strings.Repeat("0", 64), "has the digest", "--name"},
		{"one name for two", two.Bytes(), "app", "several images", "tag them"},
		{"one of two for another machine", ociArchive(t, annotated(img, ociRefName, "one:v1"), annotated(imageFor("mips"), ociRefName, "two:v1")), "", "linux/mips", "--platform"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			s := newStore(t)
			_, err := s.Load(t.Context(), bytes.NewReader(tt.archive), tt.as)
			wantSentence(t, err, tt.cause, tt.remedy)
			wantNothingStored(t, s)
		})
	}
}

func TestAnArchiveIsRefusedByTheSizeItDeclares(t *testing.T) {
	var head bytes.Buffer
	must(0, tar.NewWriter(&head).WriteHeader(&tar.Header{Name: "huge", Size: MaxSize + 1}))
	if _, err := newStore(t).Load(t.Context(), bytes.NewReader(head.Bytes()), ""); !errors.Is(err, errTooLarge) {
		t.Errorf("the archive: %v", err)
	}
	if err := filterLayer(io.Discard, &head); !errors.Is(err, errTooLarge) {
		t.Errorf("a layer: %v", err)
	}
}

func TestACancelledLoadDoesNotBlameTheArchive(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if _, err := newStore(t).Load(ctx, bytes.NewReader(saved(saying("hi"), "app:v1")), ""); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}
