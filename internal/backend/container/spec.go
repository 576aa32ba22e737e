//go:build linux

package container

import (
	"cmp"
	"path"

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

	cpuPeriod            = 100_000 // microseconds
	minQuota             = 1000
	minShares, maxShares = 2, 262_144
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
		Version:  "1.0.2", // all that is used here; older runtimes, such as Debian 12's crun, refuse a later one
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

// limits leaves a container that asks for no CPU the share of one that asks for one core. The
// least share, which Kubernetes gives it, would let any busy process on the machine starve it.
func limits(resources corev1.ResourceRequirements) *specs.LinuxResources {
	result := &specs.LinuxResources{Devices: []specs.LinuxDeviceCgroup{{Allow: false, Access: "rwm"}}, CPU: &specs.LinuxCPU{}}
	result.Pids, result.Memory = &specs.LinuxPids{Limit: new(int64(supervise.MaxTasks))}, &specs.LinuxMemory{}
	if memory := resources.Limits.Memory().Value(); memory > 0 {
		result.Memory.Limit = &memory
		if runc.Unified() {
			result.Memory.Swap = &memory // counts memory too, so this leaves no swap
		}
	}
	limit := resources.Limits.Cpu().MilliValue()
	if limit > 0 {
		result.CPU.Period, result.CPU.Quota = new(uint64(cpuPeriod)), new(max(limit*cpuPeriod/1000, minQuota))
	}
	// Always set: older runc turns one core into a v2 weight well below the kernel's default.
	request := cmp.Or(resources.Requests.Cpu().MilliValue(), limit, 1000)
	result.CPU.Shares = new(uint64(min(max(request*1024/1000, minShares), maxShares)))
	if runc.Unified() {
		result.Unified = map[string]string{"memory.oom.group": "1"} // or one worker is killed, and the program limps on
	} else {
		result.Memory.Swappiness = new(uint64(0)) // v1 has a swap limit only where the kernel was booted for it
	}
	return result
}
