//go:build linux

package container

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/opencontainers/runtime-spec/specs-go"
	corev1 "k8s.io/api/core/v1"

	"rouse.dev/rouse/internal/backend/container/runc"
)

func (s *sandbox) mounts(slot *slot, rootfs *runc.Rootfs, readOnlyRoot bool) ([]specs.Mount, error) {
	system := func(kind, destination, options string) specs.Mount {
		return specs.Mount{Type: kind, Source: kind, Destination: destination, Options: strings.Fields(options)}
	}
	mounts := []specs.Mount{
		system("proc", "/proc", "nosuid noexec nodev"),
		system("tmpfs", "/dev", "nosuid strictatime mode=755 size=65536k"),
		system("devpts", "/dev/pts", "nosuid noexec newinstance ptmxmode=0666 mode=0620 gid=5"),
		system("tmpfs", "/dev/shm", "nosuid noexec nodev mode=1777 size=65536k"),
		system("mqueue", "/dev/mqueue", "nosuid noexec nodev"),
		system("sysfs", "/sys", "nosuid noexec nodev ro"),
		system("cgroup", "/sys/fs/cgroup", "nosuid noexec nodev relatime ro"),
	}
	if err := rootfs.OpenTmp(); err != nil {
		return nil, err
	}
	if readOnlyRoot {
		if err := errors.Join(os.Mkdir(slot.tmp(), 0o700), os.Chmod(slot.tmp(), 0o777|os.ModeSticky)); err != nil {
			return nil, err
		}
		mounts = append(mounts, bind(slot.tmp(), "/tmp", false))
	}
	for _, path := range slot.root.fromHost {
		mounts = append(mounts, bind(path, path, true))
	}
	for _, name := range etcFiles {
		mounts = append(mounts, bind(filepath.Join(s.dir, name), "/etc/"+name, readOnlyRoot))
	}
	if err := writeFile(slot.terminationLog(), "", 0o666); err != nil {
		return nil, err
	}
	mounts = append(mounts, bind(slot.terminationLog(), cmp.Or(slot.spec.TerminationMessagePath, corev1.TerminationMessagePathDefault), false))

	var own []specs.Mount
	for _, mount := range slot.spec.VolumeMounts {
		source, readOnly := s.volumes.Dir(mount.Name)
		if mount.SubPath != "" {
			whole, err := s.volumes.Steady(mount.Name, s.privateOf(slot))
			if err != nil {
				return nil, err
			}
			if source, err = rootfs.Pin(whole, mount.SubPath); err != nil {
				return nil, fmt.Errorf("the subPath %q is not a file or folder inside the volume %s (%w): correct it", mount.SubPath, mount.Name, err)
			}
		}
		own = append(own, bind(source, mount.MountPath, mount.ReadOnly || readOnly))
	}
	own = append(own, slot.binds...)
	// A mount inside another must come after it.
	slices.SortStableFunc(own, func(a, b specs.Mount) int { return cmp.Compare(a.Destination, b.Destination) })
	return append(mounts, own...), nil
}

// tmp is /tmp where the root is read-only.
func (s *slot) tmp() string { return filepath.Join(s.bundle, "tmp") }

func (s *slot) terminationLog() string { return filepath.Join(s.bundle, "termination-log") }

func bind(source, destination string, readOnly bool) specs.Mount {
	options := []string{"bind", "rprivate", "nosuid", "nodev"}
	if readOnly {
		options = append(options, "ro")
	}
	return specs.Mount{Type: "bind", Source: source, Destination: path.Join("/", destination), Options: options}
}
