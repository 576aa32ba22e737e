//go:build linux

package container

import (
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/backend/container/hostroot"
	"rouse.dev/rouse/internal/build/toolchain"
	"rouse.dev/rouse/internal/image"
	"rouse.dev/rouse/internal/workload"
)

// pullNotice is how long an image may take before the user is told that it is being pulled.
const pullNotice = 100 * time.Millisecond

// A root is a container's file system, with the defaults that go with it.
type root struct {
	image.Image
	// fromHost are mounted read-only, at the same paths.
	fromHost []string
}

func (s *sandbox) rootOf(ctx context.Context, spec *corev1.Container, pinned string, say func(string)) (r root, err error) {
	_, onHost := toolchain.Runtime(pinned)
	if onHost {
		r, err = s.hostRoot(ctx, pinned)
	} else {
		r, err = s.imageRoot(ctx, spec, pinned, say)
	}
	if err != nil {
		return r, backend.ImageError(err)
	}
	var artifact string
	if spec.Name == s.pod.Revision.Spec.ServingContainer().Name {
		if artifact, err = s.backend.options.ArtifactOf(s.pod.Revision); artifact != "" {
			r.Layers = slices.Concat([]string{artifact}, r.Layers)
		}
	}
	if onHost || artifact != "" { // a runtime's image has no home for the function's user
		r.Env = slices.Concat([]string{"HOME=/tmp"}, r.Env)
	}
	return r, err
}

func (s *sandbox) hostRoot(ctx context.Context, pinned string) (root, error) {
	found, err := s.backend.options.Toolchains.Find(ctx, pinned)
	if err != nil {
		return root{}, err
	}
	needs, base := found.Run, hostroot.RunBase
	if s.pod.Building {
		needs, base = found.Build, hostroot.BuildBase
	}
	skeleton, mounts, err := s.backend.roots.Get(base, slices.Concat(needs.Programs, needs.Mounts))
	path := "PATH=" + strings.Join(append(needs.Path(), defaultPath), ":")
	return root{image.Image{Layers: []string{skeleton}, Env: append([]string{path}, needs.Env...), User: strconv.Itoa(backend.FunctionUser)}, mounts}, err
}

func (s *sandbox) imageRoot(ctx context.Context, spec *corev1.Container, pinned string, say func(string)) (root, error) {
	access := image.Access{DockerConfigs: workload.PullSecrets(s.pod.Revision, s.pod.Sources), Never: spec.ImagePullPolicy == corev1.PullNever}
	said := make(chan struct{})
	notice := time.AfterFunc(pullNotice, func() {
		defer close(said)
		say("Pulling the image " + spec.Image + ".")
	})
	got, err := s.backend.options.Images.Get(ctx, pinned, access)
	if !notice.Stop() {
		<-said
	}
	if err != nil {
		return root{}, err
	}
	return root{Image: *got}, nil
}
