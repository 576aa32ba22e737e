//go:build linux

package container

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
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
