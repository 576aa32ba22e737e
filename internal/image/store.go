// Package image keeps container images on disk, unpacked for overlayfs. Images come from registries
// or from archives, and share their layers.
//
// A store's folder holds index.json, a folder under layers/ for each diff ID, and tmp/ for
// unfinished work. A layer is complete before it has its name, and the index names only complete
// layers, so a crash at any point leaves a usable store.
package image

import (
	"context"
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/go-containerregistry/pkg/name"

	"rouse.dev/rouse/internal/disk"
)

// Image is what a container needs of its image. Callers must not change its slices.
type Image struct {
	// Ref is the repository and digest.
	Ref string
	// Layers are absolute folders for overlayfs: topmost first, without duplicates, at least one.
	Layers []string

	Entrypoint, Cmd, Env         []string
	User, WorkingDir, StopSignal string
}

// Access says how a workload may reach a registry.
type Access struct {
	// DockerConfigs are the contents of pull secrets: .dockerconfigjson or the older .dockercfg.
	DockerConfigs [][]byte
	// Never keeps to what is on disk, as imagePullPolicy Never asks.
	Never bool
	// Roots, if not nil, are the authorities that vouch for registries.
	Roots *x509.CertPool
}

// Store is a folder of images. It is safe for concurrent use within one process.
type Store struct {
	// Disk, if not nil, says when the disk is full. It is set before any use.
	Disk *disk.Guard

	dir string
	now func() time.Time

	// writeMu orders changes to the index. It is taken before mu, and spares readers the disk's wait.
	writeMu sync.Mutex
	backups int // under way; writeMu guards it

	mu        sync.Mutex
	index     index                    // replaced whole, never changed in place
	used      map[string]time.Time     // when each image of the index was last handed out
	held      map[string]int           // layers that unfinished pulls and loads rely on
	unpacking map[string]chan struct{} // layers being written; closed when the attempt ends
	pulls     map[string]*pull         // at most one for each waiting caller
}

// Open opens or creates the store in dir, and clears work that a crash left half done.
func Open(dir string) (*Store, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{
		dir:       dir,
		now:       time.Now,
		used:      map[string]time.Time{},
		held:      map[string]int{},
		unpacking: map[string]chan struct{}{},
		pulls:     map[string]*pull{},
	}
	if err := os.RemoveAll(s.tmpDir()); err != nil {
		return nil, fmt.Errorf("clear unfinished images: %w", err)
	}
	// Layers hold setuid programs, which the host's users must not reach.
	for _, d := range []string{s.tmpDir(), s.layerDir(""), s.layerDir(emptyLayer)} {
		if err := os.MkdirAll(d, 0o700); err != nil {
			return nil, fmt.Errorf("create the image store: %w", err)
		}
	}
	if err := os.Chmod(s.layerDir(emptyLayer), 0o755); err != nil {
		return nil, fmt.Errorf("create the image store: %w", err)
	}
	if s.index, err = readIndex(s.indexPath()); err != nil {
		return nil, err
	}
	// A load or a pull that was killed may have finished some layers, which no image then names.
	if _, err := s.removeUnusedLayers(); err != nil && !disk.Exhausted(err) {
		return nil, fmt.Errorf("clear unfinished images: %w", err)
	}
	return s, nil
}

func (s *Store) tmpDir() string            { return filepath.Join(s.dir, "tmp") }
func (s *Store) indexPath() string         { return filepath.Join(s.dir, indexFile) }
func (s *Store) layerDir(id string) string { return filepath.Join(s.dir, layersDir, id) }

// Resolve pins ref to a digest, as "repository@sha256:...". A loaded image wins and needs no
// registry. For any other the registry is asked, even about a digest that is on disk, so that a
// private image serves only those who hold its password.
func (s *Store) Resolve(ctx context.Context, ref string, a Access) (pinned string, err error) {
	parsed, err := parseRef(ref)
	if err != nil {
		return "", err
	}
	pinned, rec := s.lookup(parsed.Name())
	if rec != nil && (rec.Loaded || a.Never) {
		return pinned, nil
	}
	if err := mayPull(parsed, a); err != nil {
		return "", s.withOtherTag(err, parsed)
	}
	pinned, err = resolveRemote(ctx, parsed, a)
	if err != nil {
		return "", err
	}
	s.lookup(pinned) // marks a copy on disk as just used, which keeps Prune off it
	return pinned, nil
}

// Get returns an image that Resolve has pinned. One that is on disk costs no I/O; any other is
// pulled. Concurrent calls share a pull, which stops only when all of them have given up.
func (s *Store) Get(ctx context.Context, pinned string, a Access) (*Image, error) {
	ref, err := name.NewDigest(pinned)
	if err != nil {
		return nil, fmt.Errorf("image %q is not pinned to a digest", pinned)
	}
	_, rec := s.lookup(ref.Name())
	if rec == nil {
		if err := mayPull(ref, a); err != nil {
			return nil, err
		}
		if rec, err = s.sharePull(ctx, ref, a); err != nil {
			return nil, err
		}
	}
	img := &Image{
		Ref:        ref.Name(),
		Entrypoint: slices.Clip(rec.Entrypoint),
		Cmd:        slices.Clip(rec.Cmd),
		Env:        slices.Clip(rec.Env),
		User:       rec.User,
		WorkingDir: rec.WorkingDir,
		StopSignal: rec.StopSignal,
	}
	for _, id := range rec.Layers {
		img.Layers = append(img.Layers, s.layerDir(id))
	}
	return img, nil
}

// lookup finds an image by its full tag or pinned name, and marks it as just used.
func (s *Store) lookup(ref string) (pinned string, rec *record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if pinned, ok := s.index.Tags[ref]; ok {
		ref = pinned
	}
	if rec = s.index.Images[ref]; rec != nil {
		s.used[ref] = s.now()
	}
	return ref, rec
}

func parseRef(ref string) (name.Reference, error) {
	parsed, err := name.ParseReference(ref)
	if err != nil {
		return nil, fmt.Errorf("%q is not an image name; write it in lower case as [REGISTRY/]NAME[:TAG]", ref)
	}
	return parsed, nil
}

// withOtherTag helps someone who has left out a tag, or mistaken it.
func (s *Store) withOtherTag(err error, ref name.Reference) error {
	for _, info := range s.List() {
		for _, tag := range info.Tags {
			if strings.HasPrefix(tag, ref.Context().Name()+":") {
				return fmt.Errorf("%w, or name %s, which is loaded", err, tag)
			}
		}
	}
	return err
}

// mayPull refuses an image that no registry may be asked for.
func mayPull(ref name.Reference, a Access) error {
	switch strings.ToLower(ref.Context().RegistryStr()) {
	case "dev.local", "ko.local", "kind.local":
		return fmt.Errorf("image %s is not loaded; load it with `rouse image load FILE`", ref)
	}
	if a.Never {
		return fmt.Errorf("image %s is not loaded and imagePullPolicy is Never; load it with `rouse image load FILE`", ref)
	}
	return nil
}
