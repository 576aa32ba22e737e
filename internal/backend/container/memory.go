//go:build linux

package container

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
)

// memoryDir is a file system in memory, for what may hold a Secret: projected volumes, and the
// runtime's description of a container, which has its variables. Each sandbox has a folder there.
func (b *Backend) memoryDir() string { return filepath.Join(b.options.RunDir, "memory") }

func (b *Backend) mountMemoryDir() error {
	err := errors.Join(b.unmountMemoryDir(), os.MkdirAll(b.memoryDir(), 0o700))
	if err == nil {
		err = unix.Mount("tmpfs", b.memoryDir(), "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=700")
	}
	if err != nil {
		return fmt.Errorf("mounting memory at %s: %w", b.memoryDir(), err)
	}
	return nil
}

func (b *Backend) unmountMemoryDir() error {
	if err := unix.Unmount(b.memoryDir(), unix.MNT_DETACH); !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOENT) {
		return err
	}
	return nil
}

// The server writes the files in memoryDir, so no container's limit covers them. Each sandbox may have ownFiles
// bytes, whatever the others have, and all together a filesShare'th of the machine's memory beyond that.
const ownFiles, filesShare = 256 << 10, 20

// A filesBudget has an entry for each sandbox with more than ownFiles. Its zero value is ready.
type filesBudget struct {
	mu   sync.Mutex
	held map[*sandbox]int64
}

func (s *sandbox) holdFiles(bytes int) error {
	copies := int64(1)
	for _, slot := range s.slots {
		if slices.ContainsFunc(slot.spec.VolumeMounts, func(m corev1.VolumeMount) bool { return m.SubPath != "" }) {
			copies++
		}
	}
	return s.backend.files.hold(s, copies*int64(bytes)-ownFiles, s.pod.Capacity.Memory().Value()/filesShare)
}

func (b *filesBudget) hold(s *sandbox, bytes, budget int64) error {
	if bytes <= 0 {
		b.release(s)
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for other, held := range b.held {
		if other != s {
			budget -= held
		}
	}
	if bytes > budget {
		return errors.New("the machine's memory for instances' mounted Secrets and ConfigMaps is used up: mount less than 256 KiB, or put the files in the image")
	}
	if b.held == nil {
		b.held = map[*sandbox]int64{}
	}
	b.held[s] = bytes
	return nil
}

func (b *filesBudget) release(s *sandbox) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.held, s)
}
