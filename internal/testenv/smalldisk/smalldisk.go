//go:build linux

// Package smalldisk gives a test a disk of its own, to fill or to cut off from power.
package smalldisk

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"rouse.dev/rouse/internal/testenv"
	"rouse.dev/rouse/internal/testenv/isolate"
)

// Main runs a package's tests in a mount namespace of their own, if it can have one.
func Main(m *testing.M) {
	if os.Geteuid() != 0 || isolate.Inside() {
		os.Exit(m.Run())
	}
	status, err := isolate.Rerun()
	if err != nil {
		log.Fatal(err)
	}
	os.Exit(status)
}

// A Disk is mounted at Dir until the test ends.
type Disk struct {
	Dir string

	t     testing.TB
	image string
}

// Kinds are the file systems that Mount makes.
var Kinds = []string{"ext4", "tmpfs"}

// Mount needs the tests to be isolated.
func Mount(t testing.TB, dir, kind string, mebibytes int64) *Disk {
	t.Helper()
	testenv.Root(t)
	if !isolate.Inside() {
		t.Fatal("a disk is mounted only in a namespace of the tests' own")
	}
	d := &Disk{Dir: dir, t: t}
	testenv.Must(d.t, os.MkdirAll(dir, 0o700))
	if kind == "tmpfs" {
		testenv.Must(d.t, unix.Mount("tmpfs", d.Dir, "tmpfs", 0, fmt.Sprintf("size=%dm", mebibytes)))
	} else {
		d.image = filepath.Join(t.TempDir(), "disk")
		testenv.Must(d.t, errors.Join(os.WriteFile(d.image, nil, 0o600), os.Truncate(d.image, mebibytes<<20)))
		d.run("mkfs."+kind, "-q", "-b", "4096", d.image)
		d.run("mount", "-o", "loop", d.image, d.Dir)
	}
	t.Cleanup(func() { testenv.Must(d.t, unix.Unmount(d.Dir, unix.MNT_DETACH)) })
	return d
}

func (d *Disk) run(program string, args ...string) {
	d.t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		program = testenv.Tool(d.t, "/usr/sbin/"+program)
	}
	if output, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		d.t.Fatalf("%s: %v: %s", program, err, output)
	}
}

// Fill takes every block that is free, as another program of root's might. Any goroutine may call it.
func (d *Disk) Fill() {
	file, err := os.OpenFile(filepath.Join(d.Dir, "filler"), os.O_WRONLY|os.O_CREATE, 0o600)
	if err != nil {
		d.t.Error(err)
		return
	}
	defer func() { _ = file.Close() }()
	for step := int64(32 << 20); step >= 4<<10; {
		info, err := file.Stat()
		if err == nil {
			err = unix.Fallocate(int(file.Fd()), 0, info.Size(), step)
		}
		if errors.Is(err, unix.ENOSPC) {
			step /= 2
		} else if err != nil && !errors.Is(err, unix.EINTR) {
			d.t.Error(err)
			return
		}
	}
}

// Free gives back what Fill took.
func (d *Disk) Free() {
	d.t.Helper()
	testenv.Must(d.t, os.Remove(filepath.Join(d.Dir, "filler")))
}

// CutPower makes an ext4 disk drop what has not been synced, and take no more.
func (d *Disk) CutPower() {
	d.t.Helper()
	const shutdown, withoutFlush = 0x8004587d, 2 // EXT4_IOC_SHUTDOWN
	dir, err := os.Open(d.Dir)
	testenv.Must(d.t, err)
	testenv.Must(d.t, errors.Join(unix.IoctlSetPointerInt(int(dir.Fd()), shutdown, withoutFlush), dir.Close()))
}

// RestorePower mounts what had reached the disk. It takes a copy, as another mount namespace may still have the dead one.
func (d *Disk) RestorePower() {
	d.t.Helper()
	testenv.Must(d.t, unix.Unmount(d.Dir, unix.MNT_DETACH))
	d.run("cp", "--sparse=always", d.image, d.image+"+")
	testenv.Must(d.t, os.Remove(d.image))
	d.image += "+"
	d.run("mount", "-o", "loop", d.image, d.Dir)
}
