//go:build linux

package container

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
	"time"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"rouse.dev/rouse/internal/workload"
)

// dataLink names the present version of a volume's files. Programs that reload their settings
// watch for this name, which is the kubelet's.
const dataLink = "..data"

// A volume is a folder on the host that containers mount.
type volume struct {
	spec     *corev1.Volume
	dir      string
	readOnly bool
	group    int // the fsGroup, or -1
	// projected says that Rouse writes its files.
	projected bool
	files     map[string]workload.File
	renewals  map[string]time.Time // of the tokens among them
}

func (s *sandbox) makeVolumes() error {
	spec := &s.pod.Revision.Spec
	s.volumes = map[string]*volume{}
	for i := range spec.Volumes {
		v := &volume{spec: &spec.Volumes[i], dir: filepath.Join(s.dir, "volumes", spec.Volumes[i].Name), group: -1}
		if spec.SecurityContext != nil && spec.SecurityContext.FSGroup != nil {
			v.group = int(*spec.SecurityContext.FSGroup)
		}
		if err := s.makeVolume(v); err != nil {
			return err
		}
		s.volumes[v.spec.Name] = v
	}
	return s.refreshVolumes()
}

func (s *sandbox) makeVolume(v *volume) error {
	mode := fs.FileMode(0o777)
	switch claim := v.spec.PersistentVolumeClaim; {
	case claim != nil:
		if len(validation.IsDNS1123Subdomain(claim.ClaimName)) > 0 {
			return configError(fmt.Errorf("%q cannot be a claim's name: use lower-case letters, digits and dashes", claim.ClaimName))
		}
		v.dir, v.readOnly = filepath.Join(s.backend.options.ClaimsDir, s.pod.Revision.Namespace, claim.ClaimName), claim.ReadOnly
		if _, err := os.Stat(v.dir); err == nil { // its owner and mode are the program's to keep
			return nil
		}
	case v.spec.EmptyDir == nil:
		mode, v.readOnly, v.projected = 0o755, true, true
	}
	if err := os.MkdirAll(v.dir, 0o700); err != nil {
		return err
	}
	if empty := v.spec.EmptyDir; empty != nil && empty.Medium == corev1.StorageMediumMemory {
		options := ""
		if empty.SizeLimit != nil && empty.SizeLimit.Sign() > 0 {
			options = fmt.Sprintf("size=%d", empty.SizeLimit.Value())
		}
		if err := unix.Mount("tmpfs", v.dir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, options); err != nil {
			return fmt.Errorf("mounting the volume %s: %w", v.spec.Name, err)
		}
	}
	if v.group >= 0 {
		mode |= fs.ModeSetgid
	}
	return errors.Join(os.Chown(v.dir, -1, v.group), os.Chmod(v.dir, mode))
}

// refreshVolumes brings mounted files up to date. A volume whose source is gone keeps what it has.
func (s *sandbox) refreshVolumes() (first error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(s.volumes)) {
		v := s.volumes[name]
		files, err := s.pod.Files(v.spec)
		if err != nil {
			err = configError(err)
		} else {
			err = s.updateLocked(v, files)
		}
		first = cmp.Or(first, err)
	}
	return first
}

func (s *sandbox) updateLocked(v *volume, files map[string]workload.File) error {
	renewals, err := s.fillTokensLocked(v, files)
	if err != nil || maps.Equal(files, v.files) {
		return err
	}
	if err := errors.Join(s.renewCopiesLocked(v, files), v.replace(files)); err != nil {
		return err
	}
	v.renewals = renewals
	return nil
}

// steadyDir returns the folder from which a container takes the parts of a volume. For files that
// Rouse writes it is a copy, since an update removes the versions before it, and would so empty a
// folder that is mounted from one.
func (s *sandbox) steadyDir(slot *slot, v *volume) (string, error) {
	if !v.projected {
		return v.dir, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	dir := s.copyDir(slot, v)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	return dir, v.write(dir, v.files)
}

// copyDir is removed with each run of the container.
func (s *sandbox) copyDir(slot *slot, v *volume) string {
	return filepath.Join(s.bundle(slot), "volume-"+v.spec.Name)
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
		if err := errors.Join(err, writeFile(path, file.Content, file.Mode), os.Chown(path, -1, v.group)); err != nil {
			return err
		}
	}
	return nil
}

func removeSandboxDir(dir string) error {
	volumes, _ := os.ReadDir(filepath.Join(dir, "volumes"))
	for _, entry := range volumes {
		_ = unix.Unmount(filepath.Join(dir, "volumes", entry.Name()), unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW) // only those in memory are mounts
	}
	return os.RemoveAll(dir)
}
