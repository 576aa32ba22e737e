// Package volume keeps the volumes of an instance in folders of the host.
package volume

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/token"
	"rouse.dev/rouse/internal/workload"
)

// dataLink names the present version of a volume's files. Programs that reload their settings
// watch for this name, which is the kubelet's.
const dataLink = "..data"

// Options say where a pod's volumes go.
type Options struct {
	Pod *workload.Pod
	// Dir gets a folder for each volume but the claims, which are in ClaimsDir. The caller removes it.
	Dir, ClaimsDir string
	// FilesDir, if set, takes the place of Dir for the volumes whose files Rouse writes.
	FilesDir string
	Tokens   *token.Issuer
	Renewer  *Renewer
	// Group, if not nil, owns the files.
	Group *int64
	// InMemory, if not nil, mounts memory on a folder. The size is 0 if the volume names none.
	InMemory func(dir string, size int64) error
	// Hold, if not nil, is given the size of all the files that Rouse is about to write, and may refuse.
	Hold func(bytes int) error
	// Warn is given the outcome of each renewal of tokens.
	Warn func(error)
}

// A Set is the volumes of one pod.
type Set struct {
	options Options
	volumes map[string]*volume

	mu     sync.Mutex // guards what the volumes hold, too
	closed bool
}

type volume struct {
	spec     *corev1.Volume
	dir      string
	readOnly bool
	group    int // the fsGroup, or -1
	// projected says that Rouse writes its files.
	projected bool
	files     map[string]workload.File
	renewals  map[string]time.Time // of the tokens among them
	copies    map[string]bool      // the folders that Steady has made; one for each container
}

// Make returns a set that must be closed.
func Make(options Options) (*Set, error) {
	s, spec := &Set{options: options, volumes: map[string]*volume{}}, &options.Pod.Revision.Spec
	for i := range spec.Volumes {
		v := &volume{spec: &spec.Volumes[i], dir: filepath.Join(options.Dir, spec.Volumes[i].Name), group: -1, copies: map[string]bool{}}
		if options.Group != nil {
			v.group = int(*options.Group)
		}
		if err := s.makeVolume(v); err != nil {
			return nil, err
		}
		s.volumes[v.spec.Name] = v
	}
	if err := s.Refresh(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Dir returns the folder of a volume.
func (s *Set) Dir(name string) (dir string, readOnly bool) {
	return s.volumes[name].dir, s.volumes[name].readOnly
}

func (s *Set) makeVolume(v *volume) error {
	mode := fs.FileMode(0o777)
	switch claim := v.spec.PersistentVolumeClaim; {
	case claim != nil:
		if len(validation.IsDNS1123Subdomain(claim.ClaimName)) > 0 {
			return backend.ConfigError(fmt.Errorf("%q cannot be a claim's name: use lower-case letters, digits and dashes", claim.ClaimName))
		}
		v.dir, v.readOnly = filepath.Join(s.options.ClaimsDir, s.options.Pod.Revision.Namespace, claim.ClaimName), claim.ReadOnly
		if _, err := os.Stat(v.dir); err == nil { // its owner and mode are the program's to keep
			return nil
		}
	case v.spec.EmptyDir == nil:
		mode, v.readOnly, v.projected = 0o755, true, true
		v.dir = filepath.Join(cmp.Or(s.options.FilesDir, s.options.Dir), v.spec.Name)
	}
	if err := os.MkdirAll(v.dir, 0o700); err != nil {
		return err
	}
	if empty := v.spec.EmptyDir; empty != nil && empty.Medium == corev1.StorageMediumMemory && s.options.InMemory != nil {
		var size int64
		if empty.SizeLimit != nil {
			size = max(empty.SizeLimit.Value(), 0)
		}
		if err := s.options.InMemory(v.dir, size); err != nil {
			return fmt.Errorf("mounting the volume %s: %w", v.spec.Name, err)
		}
	}
	if v.group >= 0 {
		mode |= fs.ModeSetgid
	}
	return errors.Join(os.Chown(v.dir, -1, v.group), os.Chmod(v.dir, mode))
}

// Refresh brings mounted files up to date. A volume whose source is gone keeps what it has.
func (s *Set) Refresh() (first error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	size, err := s.options.Pod.FilesSize()
	if err == nil && s.options.Hold != nil {
		err = s.options.Hold(size)
	}
	if err != nil {
		return backend.ConfigError(err)
	}
	for _, name := range slices.Sorted(maps.Keys(s.volumes)) {
		v := s.volumes[name]
		files, err := s.options.Pod.Files(v.spec)
		if err != nil {
			err = backend.ConfigError(err)
		} else {
			err = s.updateLocked(v, files)
		}
		first = cmp.Or(first, err)
	}
	return first
}

func (s *Set) updateLocked(v *volume, files map[string]workload.File) error {
	renewals, err := s.fillTokensLocked(v, files)
	if err != nil || maps.Equal(files, v.files) {
		return err
	}
	if err := errors.Join(v.renewCopies(files), v.replace(files)); err != nil {
		return err
	}
	v.renewals = renewals
	return nil
}

// Steady returns the folder from which a container takes the parts of a volume. For files that
// Rouse writes it is a copy under the container's own folder, since an update removes the versions
// before it, and would so empty a folder that is mounted from one.
func (s *Set) Steady(name, under string) (string, error) {
	v := s.volumes[name]
	if !v.projected {
		return v.dir, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	dir := filepath.Join(under, "volume-"+name)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	v.copies[dir] = true
	return dir, v.write(dir, v.files)
}

// replace changes all of a volume's files in one step: each name is a link through dataLink.
// Containers mount the folder read-only, so nothing else changes it.
func (v *volume) replace(files map[string]workload.File) error {
	version := time.Now().UTC().Format("..2006_01_02_15_04_05.000000000")
	keep := map[string]bool{dataLink: true, version: true}
	if err := v.write(filepath.Join(v.dir, version), files); err != nil {
		return err
	}
	next := filepath.Join(v.dir, dataLink+"_tmp")
	if err := errors.Join(os.Symlink(version, next), os.Rename(next, filepath.Join(v.dir, dataLink))); err != nil {
		return err
	}
	for path := range files {
		top, _, _ := strings.Cut(path, "/")
		keep[top] = true
		if err := os.Symlink(filepath.Join(dataLink, top), filepath.Join(v.dir, top)); err != nil && !errors.Is(err, fs.ErrExist) {
			return err
		}
	}
	entries, err := os.ReadDir(v.dir)
	for _, entry := range entries {
		if !keep[entry.Name()] && (entry.Type() == fs.ModeSymlink || strings.HasPrefix(entry.Name(), "..")) {
			err = errors.Join(err, os.RemoveAll(filepath.Join(v.dir, entry.Name())))
		}
	}
	v.files = files
	return err
}

func (v *volume) write(dir string, files map[string]workload.File) error {
	if err := errors.Join(os.Mkdir(dir, 0o755), os.Chmod(dir, 0o755)); err != nil {
		return err
	}
	for name, file := range files {
		path := filepath.Join(dir, name)
		err := os.MkdirAll(filepath.Dir(path), 0o755)
		for parent := filepath.Dir(path); parent != dir && err == nil; parent = filepath.Dir(parent) {
			err = os.Chmod(parent, 0o755)
		}
		if v.group >= 0 {
			file.Mode |= 0o440
		}
		if err := errors.Join(err, os.WriteFile(path, []byte(file.Content), 0o600), os.Chmod(path, file.Mode), os.Chown(path, -1, v.group)); err != nil {
			return err
		}
	}
	return nil
}
