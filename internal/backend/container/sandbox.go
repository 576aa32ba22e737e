//go:build linux

package container

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"
	"golang.org/x/sys/unix"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/backend/container/network"
	"rouse.dev/rouse/internal/backend/container/runc"
	"rouse.dev/rouse/internal/backend/supervise"
	"rouse.dev/rouse/internal/backend/volume"
	"rouse.dev/rouse/internal/workload"
)

// A sandbox is a network namespace and volumes.
type sandbox struct {
	backend *Backend
	pod     workload.Pod
	dir     string
	memory  string // its folder in memoryDir
	made    time.Time
	runtime *runc.Runtime
	network *network.Namespace
	volumes *volume.Set
	slots   []*slot // the init containers first
}

// A slot is one container of the spec. One goroutine at a time runs it.
type slot struct {
	spec   *corev1.Container
	root   root
	bundle string // removed with each run
	parked *program
	cgroup atomic.Pointer[runc.Cgroup] // of the latest run

	// A workshop's step has more mounts, and the last word on its process.
	binds  []specs.Mount
	adjust func(*specs.Process)
}

// NewSandbox also parks a process for each container, or only for the first if there are init
// containers. It calls say while it pulls.
func (b *Backend) NewSandbox(ctx context.Context, pod workload.Pod, say func(string)) (supervise.Sandbox, error) {
	s, err := b.newSandbox(ctx, pod, say, true)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func (s *sandbox) park(ctx context.Context) (err error) {
	for i, slot := range s.slots {
		if slot.parked, err = s.create(ctx, slot); err != nil {
			return supervise.ContainerError{Index: i, Err: err}
		}
		// What an init container writes to volumes may be what the next container mounts or runs.
		if len(s.pod.Revision.Spec.InitContainers) > 0 {
			break
		}
	}
	return nil
}

func (b *Backend) newSandbox(ctx context.Context, pod workload.Pod, say func(string), parked bool) (_ *sandbox, err error) {
	s := &sandbox{backend: b, pod: pod, dir: filepath.Join(b.sandboxesDir(), pod.UID), memory: filepath.Join(b.memoryDir(), pod.UID), made: time.Now()}
	class := ptr.Deref(pod.Revision.Spec.RuntimeClassName, "")
	if s.runtime = b.runtimes.Runtime(class); s.runtime == nil {
		return nil, backend.ConfigError(fmt.Errorf("this server has no runtime %q: remove runtimeClassName, or list it with `rouse up --oci-runtime %[1]s=PATH`", class))
	}
	for i, spec := range workload.Containers(&pod.Revision.Spec) {
		root, err := s.rootOf(ctx, &spec, pod.Image(i), say)
		if err != nil {
			return nil, supervise.ContainerError{Index: i, Err: err}
		}
		s.slots = append(s.slots, &slot{spec: &spec, root: root, bundle: filepath.Join(s.dir, "containers", spec.Name)})
	}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if err := os.Mkdir(s.dir, 0o700); err != nil {
		return nil, err
	}
	if s.network, err = b.network.NewNamespace(b.options.Internal); err != nil {
		return nil, err
	}
	s.pod.IP = s.network.Address.String()
	furnished := make(chan error)
	go func() { furnished <- s.network.Furnish() }()
	if err = errors.Join(s.writeEtc(), s.makeVolumes()); err == nil && parked {
		err = s.park(ctx)
	}
	if err = cmp.Or(<-furnished, err); err != nil {
		return nil, err
	}
	return s, nil
}

func (s *sandbox) makeVolumes() (err error) {
	options := volume.Options{
		Pod: &s.pod, Dir: filepath.Join(s.dir, "volumes"), FilesDir: filepath.Join(s.memory, "volumes"),
		ClaimsDir: s.backend.options.ClaimsDir, Tokens: s.backend.options.Tokens,
		Renewer: s.backend.Renewer(), InMemory: mountMemory, Hold: s.holdFiles, Warn: func(err error) { supervise.Untidy(&s.pod, err) },
	}
	if security := s.pod.Revision.Spec.SecurityContext; security != nil {
		options.Group = security.FSGroup
	}
	s.volumes, err = volume.Make(options)
	return err
}

func mountMemory(dir string, size int64) error {
	return unix.Mount("tmpfs", dir, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, fmt.Sprintf("size=%d", cmp.Or(size, supervise.DefaultScratch)))
}

func (s *sandbox) Pod() *workload.Pod    { return &s.pod }
func (s *sandbox) RefreshVolumes() error { return s.volumes.Refresh() }

func (s *sandbox) Dial(ctx context.Context, port uint16) (net.Conn, error) {
	return s.network.Dial(ctx, port)
}

var _ supervise.PortWatcher = (*sandbox)(nil)

func (s *sandbox) AwaitPort(ctx context.Context, port uint16) bool {
	return s.network.AwaitPort(ctx, port)
}

func (s *sandbox) Begin() string {
	s.network.Serve(s.pod.Revision.Namespace, s.pod.ServiceAccount())
	return ""
}

// Intact reports whether every parked process is still there.
func (s *sandbox) Intact() bool {
	return !slices.ContainsFunc(s.slots, func(slot *slot) bool { return slot.parked != nil && !slot.parked.Alive() })
}

func (s *sandbox) Program(ctx context.Context, index int) (_ supervise.Program, err error) {
	slot := s.slots[index]
	p := slot.parked
	slot.parked = nil
	if p == nil {
		if p, err = s.create(ctx, slot); err != nil {
			return nil, err
		}
	}
	return p, nil
}

// privateOf returns the part of a slot's bundle that is in memory.
func (s *sandbox) privateOf(slot *slot) string {
	return filepath.Join(s.memory, "containers", filepath.Base(slot.bundle))
}

func (s *sandbox) create(ctx context.Context, slot *slot) (*program, error) {
	select {
	case s.backend.creates <- struct{}{}:
		defer func() { <-s.backend.creates }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	c, err := s.runtime.Create(slot.bundle, s.privateOf(slot), slot.root.Layers, func(rootfs *runc.Rootfs) (*specs.Spec, error) {
		spec, err := s.spec(slot, rootfs)
		if err != nil {
			return nil, backend.ConfigError(err)
		}
		if slot.adjust != nil {
			slot.adjust(spec.Process)
		}
		return spec, nil
	})
	switch {
	case err == nil:
		slot.cgroup.Store(new(c.Cgroup()))
		return &program{c, slot, &s.pod.Revision.Spec}, nil
	case errors.As(err, new(backend.StartError)):
		return nil, err
	}
	return nil, fmt.Errorf("%w: check the container's image, command, mounts and limits", err)
}

func (s *sandbox) Close() {
	if s.volumes != nil {
		s.volumes.Close()
	}
	s.backend.files.release(s)
	var err error
	for _, slot := range s.slots {
		if slot.parked != nil {
			err = errors.Join(err, slot.parked.Remove())
		}
	}
	if s.network != nil {
		s.network.Close()
	}
	supervise.Untidy(&s.pod, errors.Join(err, removeSandboxDir(s.dir), os.RemoveAll(s.memory)))
}

func removeSandboxDir(dir string) error {
	volumes, _ := os.ReadDir(filepath.Join(dir, "volumes"))
	for _, entry := range volumes {
		_ = unix.Unmount(filepath.Join(dir, "volumes", entry.Name()), unix.MNT_DETACH|unix.UMOUNT_NOFOLLOW) // only those in memory are mounts
	}
	return os.RemoveAll(dir)
}
