package process

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"rouse.dev/rouse/internal/backend"
)

// linkVolumes puts a link under the slot's root for each mount.
func (s *sandbox) linkVolumes(slot slot) error {
	if err := os.MkdirAll(slot.root, 0o700); err != nil {
		return err
	}
	for i, mount := range slot.spec.VolumeMounts {
		at := path.Join("/", mount.MountPath)
		for j, other := range slot.spec.VolumeMounts {
			if i != j && strings.HasPrefix(at+"/", path.Join("/", other.MountPath)+"/") {
				return backend.ConfigError(fmt.Errorf("the mount %s lies inside %s, which needs containers: move it, or run `sudo rouse up` with runc", at, other.MountPath))
			}
		}
		source, _ := s.volumes.Dir(mount.Name)
		if mount.SubPath != "" {
			if err := makePart(source, mount.SubPath); err != nil {
				return backend.ConfigError(fmt.Errorf("the subPath %q is not a file or folder inside the volume %s (%w): correct it", mount.SubPath, mount.Name, err))
			}
		}
		link := filepath.Join(slot.root, at)
		if err := errors.Join(os.MkdirAll(filepath.Dir(link), 0o700), os.Symlink(filepath.Join(source, mount.SubPath), link)); err != nil {
			return err
		}
	}
	return nil
}

// makePart makes a part of a volume that is absent, as a folder.
func makePart(volume, part string) error {
	root, err := os.OpenRoot(volume)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	if _, err = root.Stat(part); errors.Is(err, fs.ErrNotExist) {
		return root.MkdirAll(part, 0o777)
	}
	return err
}

// Begin says what the spec asks for and a plain process cannot have.
func (s *sandbox) Begin() string {
	var misses []string
	miss := func(applies bool, text string) {
		if applies && !slices.Contains(misses, text) {
			misses = append(misses, text)
		}
	}
	pod := cmp.Or(s.pod.Revision.Spec.SecurityContext, &corev1.PodSecurityContext{})
	for _, slot := range s.slots {
		own, limits := cmp.Or(slot.spec.SecurityContext, &corev1.SecurityContext{}), slot.spec.Resources.Limits
		miss(!limits.Cpu().IsZero() || !limits.Memory().IsZero() || !limits.StorageEphemeral().IsZero(), "limits are not enforced")
		miss(cmp.Or(own.SeccompProfile, pod.SeccompProfile) != nil, "no seccomp profile is applied")
		user := cmp.Or(own.RunAsUser, pod.RunAsUser)
		miss(user != nil && *user != int64(os.Getuid()), fmt.Sprintf("the program runs as the server's user (%d)", os.Getuid()))
		miss(own.ReadOnlyRootFilesystem != nil && *own.ReadOnlyRootFilesystem, "no file system is read-only")
		for _, mount := range slot.spec.VolumeMounts {
			miss(true, fmt.Sprintf("%s is at $ROUSE_ROOT%[1]s", path.Join("/", mount.MountPath)))
		}
	}
	for _, volume := range s.pod.Revision.Spec.Volumes {
		miss(volume.EmptyDir != nil && volume.EmptyDir.SizeLimit != nil, "limits are not enforced")
	}
	if len(misses) == 0 {
		return ""
	}
	return "Under process isolation " + strings.Join(misses, "; ") + "."
}
