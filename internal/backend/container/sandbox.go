//go:build linux

package container

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/opencontainers/runtime-spec/specs-go"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/apimachinery/pkg/util/uuid"

	"rouse.dev/rouse/internal/backend/container/network"
	"rouse.dev/rouse/internal/backend/container/runc"
	"rouse.dev/rouse/internal/image"
	"rouse.dev/rouse/internal/names"
	"rouse.dev/rouse/internal/workload"
)

// pullNotice is how long an image may take before the user is told that it is being pulled.
const pullNotice = 100 * time.Millisecond

// A sandbox is what the containers of one instance share, and outlasts their restarts.
type sandbox struct {
	backend *Backend
	pod     workload.Pod
	dir     string
	network *network.Namespace
	volumes map[string]*volume
	slots   []*slot // the init containers first

	mu      sync.Mutex // guards what the volumes hold, too
	renewer *time.Timer
	closed  bool
}

// A slot is one container of the spec. One goroutine at a time uses it.
type slot struct {
	index  int // among the slots
	spec   *corev1.Container
	image  *image.Image
	init   bool
	parked *runc.Container
	// mended holds a token when a Secret or ConfigMap has changed, so that a failed start may succeed.
	mended chan struct{}
}

// A startError is a failure to start, with the reason that Kubernetes has for it.
type startError struct {
	reason string
	error
}

func configError(err error) error { return startError{"CreateContainerConfigError", err} }

// A slotError is the failure of one container, where a sandbox is made for all.
type slotError struct {
	index int
	error
}

func (e slotError) Unwrap() error { return e.error }

// newPod names an instance.
func (l *Launcher) newPod() workload.Pod {
	return workload.Pod{
		Revision: l.revision,
		Sources:  l.sources,
		Name:     names.Child(l.revision.Name, "-deployment") + "-" + rand.String(10),
		UID:      string(uuid.NewUUID()),
		NodeName: l.backend.nodeName,
		HostIP:   l.backend.network.Machine().String(),
		Capacity: l.backend.capacity,
	}
}

// newSandbox does all of a start that runs nothing of the program's. It calls say while it pulls.
func (b *Backend) newSandbox(ctx context.Context, pod workload.Pod, say func(string)) (_ *sandbox, err error) {
	s := &sandbox{backend: b, pod: pod}
	if err := s.getImages(ctx, say); err != nil {
		return nil, err
	}
	s.dir = filepath.Join(b.sandboxesDir(), s.pod.UID)
	defer func() {
		if err != nil {
			s.close()
		}
	}()
	if err := os.Mkdir(s.dir, 0o700); err != nil {
		return nil, err
	}
	if s.network, err = b.network.NewNamespace(b.options.Internal); err != nil {
		return nil, err
	}
	s.pod.IP = s.network.Address.String()
	if err := errors.Join(s.writeEtc(), s.makeVolumes()); err != nil {
		return nil, err
	}
	for _, slot := range s.slots {
		if slot.parked, err = s.create(ctx, slot); err != nil {
			return nil, slotError{slot.index, err}
		}
		if slot.init { // what it writes to volumes may be what the next container mounts or runs
			break
		}
	}
	return s, nil
}

func (s *sandbox) getImages(ctx context.Context, say func(string)) error {
	revision := s.pod.Revision
	pins := slices.Concat(revision.Status.InitContainerStatuses, revision.Status.ContainerStatuses)
	for i, spec := range workload.Containers(&revision.Spec) {
		access := image.Access{DockerConfigs: workload.PullSecrets(revision, s.pod.Sources), Never: spec.ImagePullPolicy == corev1.PullNever}
		said := make(chan struct{})
		notice := time.AfterFunc(pullNotice, func() {
			defer close(said)
			say("Pulling the image " + spec.Image + ".")
		})
		got, err := s.backend.options.Images.Get(ctx, pins[i].ImageDigest, access)
		if !notice.Stop() {
			<-said
		}
		if err != nil {
			return slotError{i, startError{"ErrImagePull", err}}
		}
		s.slots = append(s.slots, &slot{mended: make(chan struct{}, 1), index: i, spec: &spec, image: got, init: i < len(revision.Spec.InitContainers)})
	}
	return nil
}

// intact reports whether every parked process is still there.
func (s *sandbox) intact() bool {
	return !slices.ContainsFunc(s.slots, func(slot *slot) bool { return slot.parked != nil && !slot.parked.Alive() })
}

// container returns a parked container for a slot, which the caller must remove.
func (s *sandbox) container(ctx context.Context, slot *slot) (*runc.Container, error) {
	if parked := slot.parked; parked != nil {
		slot.parked = nil
		return parked, nil
	}
	return s.create(ctx, slot)
}

func (s *sandbox) create(ctx context.Context, slot *slot) (*runc.Container, error) {
	select {
	case s.backend.creates <- struct{}{}:
		defer func() { <-s.backend.creates }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	c, err := s.backend.runtime.Create(s.bundle(slot), slot.image.Layers, func(rootfs *runc.Rootfs) (*specs.Spec, error) {
		spec, err := s.spec(slot, rootfs)
		if err != nil {
			return nil, configError(err)
		}
		return spec, nil
	})
	if err != nil && !errors.As(err, new(startError)) {
		return nil, fmt.Errorf("%w: check the container's image, command, mounts and limits", err)
	}
	return c, err
}

func (s *sandbox) bundle(slot *slot) string {
	return filepath.Join(s.dir, "containers", slot.spec.Name)
}

func (s *sandbox) close() {
	s.stopRenewing()
	var err error
	for _, slot := range s.slots {
		if slot.parked != nil {
			err = errors.Join(err, slot.parked.Remove())
		}
	}
	if s.network != nil {
		s.network.Close()
	}
	s.warn(errors.Join(err, removeSandboxDir(s.dir)))
}

// warn logs a failure that the instance outlives. The server's stop or next start cleans up.
func (s *sandbox) warn(err error) {
	if err != nil {
		slog.Warn("cannot keep an instance's files in order", "namespace", s.pod.Revision.Namespace, "instance", s.pod.Name, "error", err)
	}
}
