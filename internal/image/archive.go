package image

import (
	"archive/tar"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"rouse.dev/rouse/internal/disk"
)

// maxEntries bounds the files in an archive; an image takes a few for each layer.
const maxEntries = 20_000

// maxDescriptions bounds the JSON that is read of one archive. Its images may all name the same large file.
const maxDescriptions = 4 * maxMetadata

var errNotArchive = errors.New("it is not an image archive; make one with `docker save -o FILE IMAGE`")

// spool is an archive's files by name. They lie on disk under numbers, so that nothing in the
// archive decides where a file is written.
type spool map[string]spooled

type spooled struct {
	path   string
	size   int64
	digest v1.Hash
	link   string // the entry that this one stands for; docker save writes a repeated layer so
	// unread is what is left of maxDescriptions, and is shared by the archive's files.
	unread *int64
}

// archived is one image of an archive.
type archived struct {
	source
	digest v1.Hash
	names  []string
}

func spoolArchive(r io.Reader, dir string, room *disk.Guard) (spool, error) {
	plain, err := decompress(r)
	if err != nil {
		return nil, errNotArchive
	}
	defer func() { _ = plain.Close() }()
	files := spool{}
	in := tar.NewReader(&boundedReader{r: room.Meter(plain), left: MaxSize})
	left, unread := int64(MaxSize), new(int64(maxDescriptions))
	for n := range maxEntries + 1 {
		h, err := in.Next()
		switch {
		case errors.Is(err, io.EOF):
			return files, nil
		case err != nil && n == 0 && !disk.Exhausted(err):
			return nil, errNotArchive
		case err != nil:
			return nil, cutShort(err)
		case h.Size > left:
			return nil, errTooLarge
		}
		entry := path.Clean(h.Name)
		switch h.Typeflag {
		case tar.TypeSymlink:
			files[entry] = spooled{link: path.Join(path.Dir(entry), h.Linkname)}
		case tar.TypeLink:
			files[entry] = spooled{link: path.Clean(h.Linkname)}
		case tar.TypeReg:
			left -= h.Size
			if files[entry], err = spoolFile(in, filepath.Join(dir, strconv.Itoa(n)), unread); err != nil {
				return nil, cutShort(err)
			}
		}
	}
	return nil, fmt.Errorf("it holds more than the limit of %d files; save fewer images at a time", maxEntries)
}

func cutShort(err error) error {
	if damaged(err) {
		return errors.New("it is cut short or damaged; save or copy it again")
	}
	return err
}

func spoolFile(r io.Reader, path string, unread *int64) (spooled, error) {
	f, err := os.Create(path)
	if err != nil {
		return spooled{}, err
	}
	sum := sha256.New()
	size, err := io.Copy(io.MultiWriter(f, sum), r)
	digest := v1.Hash{Algorithm: "sha256", Hex: hex.EncodeToString(sum.Sum(nil))}
	return spooled{path: path, size: size, digest: digest, unread: unread}, errors.Join(err, f.Close())
}

func (files spool) file(name string) (spooled, error) {
	f := files[path.Clean(name)]
	if f.link != "" {
		f = files[f.link]
	}
	if f.path == "" {
		return f, fmt.Errorf("it lacks the file %q; save it again, for %s", name, platform.String())
	}
	return f, nil
}

func (files spool) blob(digest v1.Hash) (spooled, error) {
	f, err := files.file(path.Join("blobs", digest.Algorithm, digest.Hex))
	if err == nil && f.digest != digest {
		err = fmt.Errorf("its blob %.12s does not match its digest; save or copy it again", digest.Hex)
	}
	return f, err
}

func (f spooled) open() (io.ReadCloser, error) { return os.Open(f.path) }

// decode reads the JSON file that find returns for key.
func decode[K any](find func(K) (spooled, error), key K, into any) (spooled, error) {
	f, err := find(key)
	if err != nil {
		return f, err
	}
	if f.size > maxMetadata {
		return f, fmt.Errorf("%v is larger than the limit of %d MiB", key, maxMetadata>>20)
	}
	if *f.unread -= max(f.size, 4<<10); *f.unread < 0 { // even a tiny one costs memory once it is decoded
		return f, fmt.Errorf("the descriptions of its images pass the limit of %d MiB together; save fewer images at a time", maxDescriptions>>20)
	}
	data, err := os.ReadFile(f.path)
	if err != nil {
		return f, err
	}
	if err := json.Unmarshal(data, into); err != nil {
		return f, fmt.Errorf("%v is damaged (%w); save the image again", key, err)
	}
	return f, nil
}

// images lists what the archive holds. Recent versions of Docker write both formats into one
// archive; OCI's is preferred because it keeps the digest that a registry gave the image.
func (files spool) images() ([]archived, error) {
	var top v1.IndexManifest
	if _, ok := files["index.json"]; ok {
		if _, err := decode(files.file, "index.json", &top); err != nil {
			return nil, err
		}
	}
	if len(top.Manifests) > 0 {
		return files.ociImages(top.Manifests)
	}
	if _, ok := files["manifest.json"]; ok {
		return files.dockerImages()
	}
	return nil, errNotArchive
}

// dockerImages reads the format of docker save. That has no manifest to take a digest from, so the
// image's ID serves: the digest of its configuration, which covers the layers too.
func (files spool) dockerImages() ([]archived, error) {
	var entries []struct {
		Config           string
		RepoTags, Layers []string
	}
	if _, err := decode(files.file, "manifest.json", &entries); err != nil {
		return nil, err
	}
	if len(entries) == 0 {
		return nil, errNotArchive
	}
	var images []archived
	for _, e := range entries {
		img := archived{source: source{config: &v1.ConfigFile{}}, names: e.RepoTags}
		config, err := decode(files.file, e.Config, img.config)
		if err != nil {
			return nil, err
		}
		img.digest = config.digest
		for _, name := range e.Layers {
			layer, err := files.file(name)
			if err != nil {
				return nil, err
			}
			img.layers = append(img.layers, layer.open)
		}
		images = append(images, img)
	}
	return images, nil
}

func (files spool) ociImages(entries []v1.Descriptor) ([]archived, error) {
	// Entries that share a name are the platforms of one image.
	byName := map[string][]v1.Descriptor{}
	for _, d := range entries {
		if d.Annotations["io.containerd.manifest.subject"] == "" { // which marks a signature or the like
			byName[ociName(d)] = append(byName[ociName(d)], d)
		}
	}
	var images []archived
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		usable, err := forThisMachine(byName[name])
		if err != nil {
			return nil, err
		}
		var names []string
		if name != "" {
			names, usable = []string{name}, usable[:1]
		}
		for _, d := range usable {
			src, err := files.ociSource(d)
			if err != nil {
				return nil, err
			}
			images = append(images, archived{source: src, digest: d.Digest, names: names})
		}
	}
	if len(images) == 0 {
		return nil, errNotArchive
	}
	return images, nil
}

func ociName(d v1.Descriptor) string {
	if name := d.Annotations["io.containerd.image.name"]; name != "" {
		return name
	}
	// Many tools put a bare tag here, such as "latest", which names no repository.
	if name := d.Annotations["org.opencontainers.image.ref.name"]; strings.ContainsAny(name, "/:") {
		return name
	}
	return ""
}

func (files spool) ociSource(d v1.Descriptor) (source, error) {
	for d.MediaType.IsIndex() {
		var raw json.RawMessage
		_, err := decode(files.blob, d.Digest, &raw)
		if err == nil {
			d, err = pickFromIndex(raw)
		}
		if err != nil {
			return source{}, err
		}
	}
	var manifest v1.Manifest
	if _, err := decode(files.blob, d.Digest, &manifest); err != nil {
		return source{}, err
	}
	src := source{config: &v1.ConfigFile{}}
	if _, err := decode(files.blob, manifest.Config.Digest, src.config); err != nil {
		return source{}, err
	}
	for _, l := range manifest.Layers {
		layer, err := files.blob(l.Digest)
		if err != nil {
			return source{}, err
		}
		src.layers = append(src.layers, layer.open)
	}
	return src, nil
}
