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
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"rouse.dev/rouse/internal/backend/container/runc"
	"rouse.dev/rouse/internal/backend/supervise"
	"rouse.dev/rouse/internal/workload"
)

const (
	defaultPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
	// maxOpenFiles is low enough for programs that loop over every possible descriptor.
	maxOpenFiles = 1 << 20
	// firstToGo has a kernel that lacks memory kill every container before the server.
	firstToGo = 1000

	cpuPeriod           = 100_000 // microseconds
	minQuota            = 1000
	minShares, maxShare = 2, 262_144
)

// spec describes a container to its runtime.
func (s *sandbox) spec(slot *slot, rootfs *runc.Rootfs) (*specs.Spec, error) {
	security := cmp.Or(slot.spec.SecurityContext, &corev1.SecurityContext{})
	readOnly := ptr.Deref(security.ReadOnlyRootFilesystem, false)
	process, err := s.process(slot, security, rootfs)
	if err != nil {
		return nil, err
	}
	mounts, err := s.mounts(slot, rootfs, readOnly)
	if err != nil {
		return nil, err
	}
	filter, err := filterOf(process, s.pod.Revision.Spec.SecurityContext, security)
	if err != nil {
		return nil, err
	}
	namespaces := []specs.LinuxNamespace{
		{Type: specs.PIDNamespace}, {Type: specs.IPCNamespace}, {Type: specs.UTSNamespace}, {Type: specs.MountNamespace},
		{Type: specs.NetworkNamespace, Path: s.network.Path()},
	}
	if runc.Unified() {
		namespaces = append(namespaces, specs.LinuxNamespace{Type: specs.CgroupNamespace})
	}
	return &specs.Spec{
		Version:  specs.Version,
		Hostname: s.hostname(),
		Root:     &specs.Root{Readonly: readOnly},
		Process:  process,
		Mounts:   mounts,
		Linux: &specs.Linux{
			Namespaces: namespaces,
			Seccomp:    filter,
			Resources:  limits(slot.spec.Resources),
			MaskedPaths: []string{
				"/proc/acpi", "/proc/asound", "/proc/interrupts", "/proc/kcore", "/proc/keys", "/proc/latency_stats", "/proc/sched_debug",
				"/proc/scsi", "/proc/timer_list", "/proc/timer_stats", "/sys/devices/virtual/powercap", "/sys/firmware",
			},
			ReadonlyPaths: []string{"/proc/bus", "/proc/fs", "/proc/irq", "/proc/sys", "/proc/sysrq-trigger"},
		},
	}, nil
}

func (s *sandbox) process(slot *slot, security *corev1.SecurityContext, rootfs *runc.Rootfs) (*specs.Process, error) {
	env, err := s.pod.Env(slot.spec)
	if err != nil {
		return nil, err
	}
	args, err := env.Command(slot.spec, slot.root.Entrypoint, slot.root.Cmd)
	if err != nil {
		return nil, err
	}
	user, err := userOf(slot.root.User, s.pod.Revision.Spec.SecurityContext, security, rootfs)
	if err != nil {
		return nil, err
	}
	variables := workload.ParseEnv(slot.root.Env).Over([]string{"HOSTNAME=" + s.hostname(), "PATH=" + defaultPath})
	var files unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &files); err != nil {
		return nil, err
	}
	openFiles, capabilities := min(files.Max, maxOpenFiles), capabilitiesOf(security.Capabilities)
	return &specs.Process{
		Args:            args,
		Env:             env.Over(variables),
		Cwd:             path.Join("/", cmp.Or(slot.spec.WorkingDir, slot.root.WorkingDir)),
		User:            user,
		Capabilities:    &specs.LinuxCapabilities{Bounding: capabilities, Effective: capabilities, Permitted: capabilities},
		NoNewPrivileges: !ptr.Deref(security.AllowPrivilegeEscalation, false),
		OOMScoreAdj:     new(firstToGo),
		Rlimits:         []specs.POSIXRlimit{{Type: "RLIMIT_NOFILE", Soft: openFiles, Hard: openFiles}},
	}, nil
}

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
	// A mount inside another must come after it.
	own = append(own, slot.binds...)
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

// limits leaves a container that asks for no CPU the share of one that asks for one core. The
// least share, which Kubernetes gives it, would let any busy process on the machine starve it.
func limits(resources corev1.ResourceRequirements) *specs.LinuxResources {
	result := &specs.LinuxResources{Devices: []specs.LinuxDeviceCgroup{{Allow: false, Access: "rwm"}}, CPU: &specs.LinuxCPU{}}
	result.Pids, result.Memory = &specs.LinuxPids{Limit: new(int64(supervise.MaxTasks))}, &specs.LinuxMemory{}
	if memory := resources.Limits.Memory().Value(); memory > 0 {
		if result.Memory.Limit = &memory; runc.Unified() {
			result.Memory.Swap = &memory // counts memory too, so this leaves no swap
		}
	}
	limit := resources.Limits.Cpu().MilliValue()
	if limit > 0 {
		result.CPU.Period, result.CPU.Quota = new(uint64(cpuPeriod)), new(max(limit*cpuPeriod/1000, minQuota))
	}
	// Always set: older runc turns one core into a v2 weight well below the kernel's default.
	request := cmp.Or(resources.Requests.Cpu().MilliValue(), limit, 1000)
	result.CPU.Shares = new(uint64(min(max(request*1024/1000, minShares), maxShare)))
	if runc.Unified() {
		result.Unified = map[string]string{"memory.oom.group": "1"} // or one worker is killed, and the program limps on
	} else {
		result.Memory.Swappiness = new(uint64(0)) // v1 has a swap limit only where the kernel was booted for it
	}
	return result
}
