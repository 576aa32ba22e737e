//go:build linux

package runc

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// maxFile bounds a file that is read from an image.
const maxFile = 4 << 20

// Root is the layers of a container's file system, topmost first.
type Root []string

// A Rootfs is a container's file system while it is being made.
type Rootfs struct {
	bundle, path string
	dir          *os.File
	pinned       int
}

// withRootfs mounts a writable overlay and calls use, on a thread with a mount namespace of its own.
// A runc started there inherits the mounts, and the host never has them: a crash leaves none behind,
// and no container's start has to copy those of all the others.
func withRootfs(bundle string, layers Root, use func(*Rootfs) error) error {
	return onSpareThread(func() error {
		if err := unix.Unshare(unix.CLONE_NEWNS); err != nil {
			return fmt.Errorf("making a mount namespace: %w", err)
		}
		if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_SLAVE, ""); err != nil {
			return fmt.Errorf("keeping mounts from the host: %w", err)
		}
		r := &Rootfs{bundle: bundle, path: filepath.Join(bundle, "rootfs")}
		if err := r.mount(layers); err != nil {
			return err
		}
		var err error
		if r.dir, err = os.Open(r.path); err != nil {
			return err
		}
		defer func() { _ = r.dir.Close() }()
		return use(r)
	})
}

// onSpareThread runs do on a thread that ends with it.
func onSpareThread(do func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		if unix.Gettid() != os.Getpid() {
			result <- do()
			return
		}
		// The main thread cannot end. Holding it makes the next goroutine take another.
		defer runtime.UnlockOSThread()
		result <- onSpareThread(do)
	}()
	return <-result
}

// WritableLayer returns the folder that gets what the container of a bundle changes in its image.
func WritableLayer(bundle string) string { return filepath.Join(bundle, "upper") }

func (r *Rootfs) mount(layers Root) error {
	upper, work := WritableLayer(r.bundle), filepath.Join(r.bundle, "work")
	for _, dir := range []string{upper, work, r.path} {
		if err := errors.Join(os.MkdirAll(dir, 0o755), os.Chmod(dir, 0o755)); err != nil {
			return err
		}
	}
	// Descriptors stand in for the paths, which may hold commas and must all fit in one page.
	var short []string
	for _, dir := range append([]string{upper, work}, layers...) {
		file, err := os.Open(dir)
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		short = append(short, descriptorPath(file))
	}
	// Without volatile, a container's end would sync the whole file system of the data folder.
	options := "volatile,upperdir=" + short[0] + ",workdir=" + short[1] + ",lowerdir=" + strings.Join(short[2:], ":")
	if err := unix.Mount("overlay", r.path, "overlay", unix.MS_NODEV, options); err != nil {
		return fmt.Errorf("mounting the image, which needs the data folder on a local file system such as ext4 or XFS: %w", err)
	}
	return nil
}

// open resolves links as the container would, so none leads to the host.
func (r *Rootfs) open(name string, flags uint64) (*os.File, error) {
	how := &unix.OpenHow{Flags: flags | unix.O_CLOEXEC, Resolve: unix.RESOLVE_IN_ROOT | unix.RESOLVE_NO_MAGICLINKS}
	for {
		fd, err := unix.Openat2(int(r.dir.Fd()), name, how)
		if err == nil {
			return os.NewFile(uintptr(fd), name), nil
		}
		if !errors.Is(err, unix.EAGAIN) { // a rename or mount anywhere on the machine, during a ".."
			return nil, err
		}
	}
}

// ReadFile returns a regular file of the image, or nothing.
func (r *Rootfs) ReadFile(name string) []byte {
	file, err := r.open(name, unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return nil
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		return nil
	}
	content, _ := io.ReadAll(io.LimitReader(file, maxFile))
	return content
}

// OpenTmp makes /tmp writable by all, also in an image that has none.
func (r *Rootfs) OpenTmp() error {
	if err := unix.Mkdirat(int(r.dir.Fd()), "tmp", 0o755); err != nil && !errors.Is(err, unix.EEXIST) {
		return fmt.Errorf("making /tmp: %w", err)
	}
	dir, err := r.open("tmp", unix.O_RDONLY|unix.O_DIRECTORY)
	if err != nil {
		return nil // the image has put something else there, and is taken at its word
	}
	defer func() { _ = dir.Close() }()
	return dir.Chmod(0o777 | os.ModeSticky)
}

// Pin returns a path for runc to mount that stays the given part of a volume, whatever a running
// container does to the links on the way. A part that is absent is made, as a folder.
func (r *Rootfs) Pin(volume, part string) (string, error) {
	root, err := os.OpenRoot(volume)
	if err != nil {
		return "", err
	}
	defer func() { _ = root.Close() }()
	if _, err := root.Stat(part); errors.Is(err, os.ErrNotExist) {
		if err := errors.Join(root.MkdirAll(part, 0o777), root.Chmod(part, 0o777)); err != nil {
			return "", err
		}
	}
	source, err := root.OpenFile(part, os.O_RDONLY|unix.O_NONBLOCK, 0)
	if err != nil {
		return "", err
	}
	defer func() { _ = source.Close() }()
	info, err := source.Stat()
	if err != nil {
		return "", err
	}
	r.pinned++
	target := filepath.Join(r.bundle, "part"+strconv.Itoa(r.pinned))
	if info.IsDir() {
		err = os.Mkdir(target, 0o700)
	} else {
		err = os.WriteFile(target, nil, 0o600)
	}
	if err != nil {
		return "", err
	}
	return target, unix.Mount(descriptorPath(source), target, "", unix.MS_BIND, "")
}

func descriptorPath(file *os.File) string { return "/proc/self/fd/" + strconv.Itoa(int(file.Fd())) }
