package image

import (
	"archive/tar"
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"

	"rouse.dev/rouse/internal/testenv/tarscript"
)

// What reaches the unpacker has no device, no attribute of overlayfs, and nothing after a named pipe but others.
func FuzzLayer(f *testing.F) {
	f.Add([]byte{4, 0, 0, 0, 12, 0, 5, 1, 0}, "trusted.overlay.redirect", []byte(nil))
	f.Add([]byte{6, 0, 0}, "user.note", tarOf(file("a", "b")))
	f.Fuzz(func(t *testing.T, script []byte, attribute string, raw []byte) {
		var layer bytes.Buffer
		w := tar.NewWriter(&layer)
		if w.WriteHeader(&tar.Header{Name: "first", PAXRecords: map[string]string{"SCHILY.xattr." + attribute: "x"}}) != nil || w.Flush() != nil {
			return
		}
		for _, input := range [][]byte{append(layer.Bytes(), tarscript.Tar(script, "/outside")...), raw} {
			filtered := &cappedBuffer{}
			_ = filterLayer(filtered, bytes.NewReader(input))
			for in, piped := tar.NewReader(&filtered.Buffer), false; ; {
				h, err := in.Next()
				if err != nil {
					break
				}
				if piped = piped || h.Typeflag == tar.TypeFifo; h.Typeflag == tar.TypeChar || h.Typeflag == tar.TypeBlock || piped && h.Typeflag != tar.TypeFifo {
					t.Errorf("got %+v", h)
				}
				for key := range h.PAXRecords {
					if strings.HasPrefix(key, "SCHILY.xattr.trusted.") || strings.HasPrefix(key, "SCHILY.xattr.user.overlay.") {
						t.Errorf("got %s", key)
					}
				}
			}
		}
	})
}

// A cappedBuffer spares the fuzzer the gigabytes of a sparse file.
type cappedBuffer struct{ bytes.Buffer }

func (b *cappedBuffer) Write(p []byte) (int, error) {
	if b.Len() > 1<<20 {
		return 0, errTooLarge
	}
	return b.Buffer.Write(p)
}

// An archive gives an error or images, whose layers are its own files.
func FuzzArchive(f *testing.F) {
	const config = `{"os":"linux","rootfs":{"diff_ids":[]}}`
	f.Add("manifest.json", `[{"Config":"config","RepoTags":["a:1"],"Layers":["link"]}]`, config, "config")
	f.Add("index.json", `{"manifests":[{"mediaType":"application/vnd.oci.image.manifest.v1+json","digest":"sha256:44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a"}]}`, "{}",
		"blobs/sha256/44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a")
	f.Fuzz(func(t *testing.T, top, manifest, content, path string) {
		if strings.Contains(top+path, "\x00") || strings.HasSuffix(top, "/") || strings.HasSuffix(path, "/") {
			return
		}
		dir := t.TempDir()
		files, err := spoolArchive(bytes.NewReader(tarOf(file(top, manifest), file(path, content), symlink("link", path))), dir, nil)
		if err != nil {
			return
		}
		for _, f := range files {
			if f.path != "" && !strings.HasPrefix(f.path, dir) {
				t.Errorf("%s was written", f.path)
			}
		}
		images, err := files.images()
		if (err == nil) == (len(images) == 0) {
			t.Fatalf("got %d images, with error %v", len(images), err)
		}
		for _, img := range images {
			_, _ = img.refs()
			for _, open := range img.layers {
				must(0, must(open()).Close())
			}
		}
	})
}

// A password goes only to the registry that its entry names.
func FuzzPullSecret(f *testing.F) {
	f.Add("https://registry.example.com/v2/team", []byte(`{"auths":{"*.example.com":{"auth":"YTpi"}}}`))
	repo := must(name.NewRepository("registry.example.com/team/app"))
	f.Fuzz(func(t *testing.T, key string, secret []byte) {
		_, _ = secretLogins(repo, [][]byte{secret})
		logins, _ := secretLogins(repo, [][]byte{must(json.Marshal(map[string]any{key: map[string]string{"username": "a"}}))})
		if len(logins) > 0 && !strings.Contains(strings.ToLower(key), "registry.example.com") && !strings.ContainsAny(key, `*?[\%`) {
			t.Error("the entry matches")
		}
	})
}
