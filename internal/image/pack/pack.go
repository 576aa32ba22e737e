// Package pack makes an image of static programs, with no need for Docker.
package pack

import (
	"archive/tar"
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"runtime"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
)

// Options change the image that is written. The zero value is usable.
type Options struct {
	// Path is where Binary puts the program, and the image's entrypoint. The default is /app.
	Path string
	// User runs the program. The default is 65532.
	User string
	// Arch is the image's GOARCH. The default is this machine's.
	Arch string
	// Env holds NAME=VALUE pairs.
	Env []string
	// Files are further files by their path in the image. All may read and run them.
	Files map[string][]byte
}

// Binary writes an archive in the format of `docker save`, holding the program at binaryPath as the
// image ref, for Linux. Equal input gives equal bytes.
func Binary(w io.Writer, ref, binaryPath string, opts Options) error {
	program, err := os.ReadFile(binaryPath)
	if err != nil {
		return err
	}
	entrypoint := path.Join("/", cmp.Or(opts.Path, "app"))
	files := layout(opts.Files)
	maps.Copy(files, layout(map[string][]byte{entrypoint: program}))
	return writeImage(w, ref, files, []string{entrypoint}, opts)
}

// Files is like Binary for an image of opts.Files alone. It has no entrypoint.
func Files(w io.Writer, ref string, opts Options) error {
	return writeImage(w, ref, layout(opts.Files), nil, opts)
}

// layout gives files the names that writeTar takes, and adds their folders and /tmp.
func layout(files map[string][]byte) map[string][]byte {
	entries := map[string][]byte{"tmp/": nil}
	for file, content := range files {
		file = path.Join("/", file)
		entries[file[1:]] = content
		for dir := path.Dir(file); dir != "/"; dir = path.Dir(dir) {
			entries[dir[1:]+"/"] = nil
		}
	}
	return entries
}

func writeImage(w io.Writer, ref string, files map[string][]byte, entrypoint []string, opts Options) error {
	tag, err := name.NewTag(ref)
	if err != nil {
		return fmt.Errorf("%q is not an image name; write it in lower case as [REGISTRY/]NAME[:TAG]", ref)
	}
	if !strings.HasSuffix(ref, ":"+tag.TagStr()) {
		ref += ":" + tag.TagStr() // Docker loads no name without a tag
	}
	var layer bytes.Buffer
	if err := writeTar(&layer, files); err != nil {
		return err
	}

	diffID := v1.Hash{Algorithm: "sha256", Hex: fmt.Sprintf("%x", sha256.Sum256(layer.Bytes()))}
	config, err := json.Marshal(v1.ConfigFile{
		OS:           "linux",
		Architecture: cmp.Or(opts.Arch, runtime.GOARCH),
		RootFS:       v1.RootFS{Type: "layers", DiffIDs: []v1.Hash{diffID}},
		Config:       v1.Config{Entrypoint: entrypoint, User: cmp.Or(opts.User, "65532"), Env: opts.Env},
	})
	if err != nil {
		return err
	}
	configFile, layerFile := fmt.Sprintf("%x.json", sha256.Sum256(config)), diffID.Hex+".tar"
	manifest, err := json.Marshal([]map[string]any{{"Config": configFile, "RepoTags": []string{ref}, "Layers": []string{layerFile}}})
	if err != nil {
		return err
	}
	return writeTar(w, map[string][]byte{configFile: config, layerFile: layer.Bytes(), "manifest.json": manifest})
}

// writeTar writes files in order of name. A name that ends in a slash is a folder.
func writeTar(w io.Writer, files map[string][]byte) error {
	out := tar.NewWriter(w)
	for _, file := range slices.Sorted(maps.Keys(files)) {
		h := &tar.Header{Name: file, Mode: 0o755, Size: int64(len(files[file]))}
		if file == "tmp/" {
			h.Mode = 0o1777
		}
		if err := out.WriteHeader(h); err != nil {
			return err
		}
		if _, err := out.Write(files[file]); err != nil {
			return err
		}
	}
	return out.Close()
}
