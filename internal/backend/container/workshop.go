//go:build linux

package container

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/opencontainers/runtime-spec/specs-go"
	corev1 "k8s.io/api/core/v1"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/backend/supervise"
	"rouse.dev/rouse/internal/workload"
)

const cacheDir = "/cache"

var workshopEnv = backend.WorkshopEnv(supervise.CodeDir, cacheDir, "/tmp", "/tmp")

// A workshop is a sandbox with a new container for each step.
type workshop struct {
	sandbox    *sandbox
	dir, cache string
	ctx        context.Context
	cancel     context.CancelFunc
	steps      atomic.Int32
	removals   sync.WaitGroup
	closing    sync.Once
}

// Workshop opens one for a revision with a single container, whose image is pinned. Its steps end with ctx.
func (b *Backend) Workshop(ctx context.Context, revision *servingv1.Revision, sources workload.Sources, dir, cache string) (backend.Workshop, error) {
	revision = revision.DeepCopy()
	user := new(int64(backend.FunctionUser))
	revision.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: user, RunAsGroup: user, FSGroup: user}
	spec := &revision.Spec.Containers[0]
	spec.SecurityContext = &corev1.SecurityContext{Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}}}
	spec.WorkingDir, spec.Command = supervise.CodeDir, []string{"sh"} // until a step gives its own
	pod := b.NewPod(revision, sources)
	pod.Building = true
	s, err := b.newSandbox(ctx, pod, func(string) {}, false)
	if err != nil {
		return nil, err
	}
	s.Begin()
	w := &workshop{sandbox: s, dir: dir, cache: cache}
	w.ctx, w.cancel = context.WithCancel(ctx)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.workshops[w] = struct{}{}
	return w, nil
}

// WorkshopImages returns the images of the open workshops, which no stored revision may name yet.
func (b *Backend) WorkshopImages() (refs []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for w := range b.workshops {
		refs = append(refs, w.sandbox.pod.Revision.Status.ContainerStatuses[0].ImageDigest)
	}
	return refs
}

func (w *workshop) Run(ctx context.Context, args, env []string, output io.Writer) error {
	const user = backend.FunctionUser
	if err := errors.Join(os.Lchown(w.cache, user, user), os.Lchown(w.dir, user, user), handOver(os.OpenRoot(w.dir))); err != nil {
		return fmt.Errorf("%w: %w", backend.ErrNoStart, err)
	}
	first := w.sandbox.slots[0]
	step := &slot{spec: first.spec, root: first.root, bundle: first.bundle + "-" + strconv.Itoa(int(w.steps.Add(1)))}
	step.binds = []specs.Mount{bind(w.dir, supervise.CodeDir, false), bind(w.cache, cacheDir, false)}
	step.adjust = func(p *specs.Process) { p.Args, p.Env = args, workload.ParseEnv(env, workshopEnv).Over(p.Env) }
	p, err := w.sandbox.create(ctx, step)
	if err != nil {
		return fmt.Errorf("%w: %w", backend.ErrNoStart, err)
	}
	// Its processes have all ended with the first, so the next step need not wait for this.
	defer w.removals.Go(func() { supervise.Untidy(&w.sandbox.pod, p.Remove()) })
	ctx, stop := context.WithCancelCause(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		if err := supervise.KeepLooking(ctx, func() error { return w.sandbox.overrunOf(step, w.dir, w.cache) }, func() {}); err != nil {
			stop(fmt.Errorf("it %w", err))
		}
	})
	err = supervise.RunStep(w.ctx, ctx, p, output)
	stop(nil)
	watcher.Wait()
	if err != nil {
		return err
	}
	// However brief the step, its code is kept. The cache has a bound of its own, and would be slow to count.
	return w.sandbox.overrunOf(step, w.dir)
}

// handOver gives what a folder holds to the user, and closes it. It follows no link.
func handOver(folder *os.Root, err error) error {
	if err != nil {
		return err
	}
	defer func() { _ = folder.Close() }()
	entries, err := fs.ReadDir(folder.FS(), ".")
	if err != nil {
		return err
	}
	for _, entry := range entries {
		info, err := entry.Info()
		if err == nil && info.Sys().(*syscall.Stat_t).Uid != backend.FunctionUser {
			err = folder.Lchown(entry.Name(), backend.FunctionUser, backend.FunctionUser)
		}
		if err == nil && entry.IsDir() {
			err = handOver(folder.OpenRoot(entry.Name()))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (w *workshop) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	return w.sandbox.network.DialContext(ctx, network, address)
}

func (w *workshop) Close() {
	w.cancel()
	b := w.sandbox.backend
	w.closing.Do(func() {
		b.tidying.Go(func() {
			w.removals.Wait()
			w.sandbox.Close()
			b.mu.Lock()
			defer b.mu.Unlock()
			delete(b.workshops, w)
		})
	})
}
