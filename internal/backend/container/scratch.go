//go:build linux

package container

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/utils/ptr"

	"rouse.dev/rouse/internal/backend/container/runc"
	"rouse.dev/rouse/internal/backend/container/tally"
	"rouse.dev/rouse/internal/backend/supervise"
)

// buildScratch is for a build that names no limit. It has room for the largest source, with its dependencies.
const buildScratch = 16 << 30

var _ supervise.Bounded = (*sandbox)(nil)

func (s *sandbox) Overrun() error {
	for i, slot := range s.slots {
		if err := s.overrunOf(slot); err != nil {
			return supervise.ContainerError{Index: i, Err: err}
		}
	}
	return nil
}

// overrunOf also counts what has changed in the folders of a build since it began.
func (s *sandbox) overrunOf(slot *slot, ofBuild ...string) error {
	limit, remedy := s.scratchOf(slot)
	own := tally.New(limit)
	for _, path := range []string{runc.WritableLayer(slot.bundle), slot.tmp(), slot.terminationLog()} {
		own.Add(path, time.Time{})
	}
	for _, name := range etcFiles {
		own.Add(filepath.Join(s.dir, name), time.Time{})
	}
	var processes []int
	if cgroup := slot.cgroup.Load(); cgroup != nil {
		processes = cgroup.Processes()
	}
	apart := map[string]bool{} // the volumes that are no scratch
	for _, volume := range s.pod.Revision.Spec.Volumes {
		apart[volume.Name] = true
		mounted := slices.ContainsFunc(slot.spec.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume.Name })
		if !mounted || volume.EmptyDir == nil || volume.EmptyDir.Medium == corev1.StorageMediumMemory {
			continue
		}
		dir, _ := s.volumes.Dir(volume.Name)
		size := ptr.Deref(volume.EmptyDir.SizeLimit, resource.Quantity{})
		if size.Sign() <= 0 {
			own.Add(dir, time.Time{})
			apart[volume.Name] = false
			continue
		}
		held := tally.New(size.Value())
		held.AddRemoved(processes, func(path string) bool { return slot.volumeAt(path) == volume.Name })
		held.Add(dir, time.Time{})
		if held.Err() != nil {
			return fmt.Errorf("passed the sizeLimit of %s of the volume %s%s", &size, volume.Name, advice(held, "raise it, or write less there"))
		}
	}
	for _, dir := range ofBuild {
		own.Add(dir, s.made)
	}
	own.AddRemoved(processes, func(path string) bool { return !apart[slot.volumeAt(path)] })
	if own.Err() != nil {
		return fmt.Errorf("passed its limit of %s of scratch disk%s", resource.NewQuantity(limit, resource.BinarySI), advice(own, remedy))
	}
	return nil
}

// volumeAt returns the name of the volume that holds a path of the container, or "".
func (s *slot) volumeAt(path string) (name string) {
	longest := 0
	for _, m := range s.spec.VolumeMounts {
		if at := filepath.Join("/", m.MountPath) + "/"; len(at) > longest && strings.HasPrefix(path, at) {
			name, longest = m.Name, len(at)
		}
	}
	return name
}

func (s *sandbox) scratchOf(slot *slot) (limit int64, remedy string) {
	limit = max(slot.spec.Resources.Limits.StorageEphemeral().Value(), 0)
	if s.pod.Building {
		return cmp.Or(limit, buildScratch), "raise resources.limits.ephemeral-storage of the function's first init container"
	}
	return cmp.Or(limit, supervise.DefaultScratch), "raise resources.limits.ephemeral-storage, or write less"
}

func advice(t *tally.Tally, remedy string) string {
	if errors.Is(t.Err(), tally.ErrTooDeep) {
		return ": " + t.Err().Error()
	}
	return ": " + remedy
}
