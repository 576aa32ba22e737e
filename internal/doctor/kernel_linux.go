package doctor

import (
	"errors"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"rouse.dev/rouse/internal/backend/container/network"
	"rouse.dev/rouse/internal/backend/container/runc"
)

func tryContainers() error { return runc.Try() }

func (f *Findings) examineKernel(subnet netip.Prefix, near string, usable bool) {
	f.examineCgroups()
	if usable {
		f.Judge("overlayfs", inOwn(unix.CLONE_NEWNS, func() error { return tryOverlay(near) }), "images can be mounted from the data folder's disk")
	}
	f.Judge("network", inOwn(unix.CLONE_NEWNET, network.TryKernel), "the kernel has veth, nftables and NAT")
	f.Judge("--subnet", network.CheckSubnet(subnet), subnet.String()+" is free")
}

func (f *Findings) examineCgroups() {
	version, needed, present := "v1", []string{"cpu", "cpuacct", "memory", "pids", "freezer"}, []string(nil)
	if runc.Unified() {
		listed, _ := os.ReadFile("/sys/fs/cgroup/cgroup.controllers")
		version, needed, present = "v2", []string{"cpu", "memory", "pids"}, strings.Fields(string(listed))
	} else if mounted, err := os.ReadDir("/sys/fs/cgroup"); err == nil {
		for _, folder := range mounted {
			present = append(present, strings.Split(folder.Name(), ",")...)
		}
	}
	if lacking := slices.DeleteFunc(needed, func(name string) bool { return slices.Contains(present, name) }); len(lacking) > 0 {
		f.Add("cgroups", Failure, "cgroup %s lacks %s: add cgroup_enable=NAME to the kernel's command line, or if Rouse is in a container, make that privileged",
			version, strings.Join(lacking, ", "))
	} else {
		f.Add("cgroups", OK, "cgroup %s has the controllers for limits and freezing", version)
	}
}

// inOwn runs try on a thread with a new namespace, both of which end with it.
func inOwn(namespace int, try func() error) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread()
		err := unix.Unshare(namespace)
		if err == nil {
			err = try()
		}
		result <- err
	}()
	return <-result
}

func tryOverlay(near string) error {
	dir, err := os.MkdirTemp(near, ".rouse-doctor")
	if err != nil {
		return fmt.Errorf("%w: name a folder that can be written with --data", err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	for _, part := range []string{"lower", "upper", "work", "root"} {
		err = errors.Join(err, os.Mkdir(filepath.Join(dir, part), 0o700))
	}
	// The thread has its own working folder now, so no character of the path can upset the options.
	if err = errors.Join(err, unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""), unix.Chdir(dir)); err == nil {
		err = unix.Mount("overlay", "root", "overlay", 0, "volatile,lowerdir=lower,upperdir=upper,workdir=work")
	}
	if err != nil {
		return fmt.Errorf("cannot mount one under %s (%w): use Linux 5.10 or later, and put --data on a local file system such as ext4 or XFS", near, err)
	}
	return unix.Unmount("root", 0)
}
