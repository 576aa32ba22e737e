package process

import (
	"context"
	"fmt"
	"io"
	"net"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/backend/supervise"
	"rouse.dev/rouse/internal/workload"
)

// A workshop is a sandbox with a new process group for each step.
type workshop struct {
	net.Dialer
	sandbox    *sandbox
	dir, cache string
	ctx        context.Context
	cancel     context.CancelFunc
}

// Workshop opens one for a revision with a single container, whose image is pinned. Its steps end with ctx.
func (b *Backend) Workshop(ctx context.Context, revision *servingv1.Revision, sources workload.Sources, dir, cache string) (backend.Workshop, error) {
	pod := b.NewPod(revision, sources)
	pod.Building = true
	s, err := b.newSandbox(ctx, pod)
	if err != nil {
		return nil, err
	}
	w := &workshop{sandbox: s, dir: dir, cache: cache}
	w.ctx, w.cancel = context.WithCancel(ctx)
	return w, nil
}

// WorkshopImages returns nothing, as no process has an image.
func (b *Backend) WorkshopImages() []string { return nil }

// noPrompts makes git and ssh fail where they would ask on the server's terminal, which stops a build.
var noPrompts = []string{"GIT_TERMINAL_PROMPT=0", "SSH_ASKPASS=false", "SSH_ASKPASS_REQUIRE=force"}

func (w *workshop) Run(ctx context.Context, args, env []string, output io.Writer) error {
	s, slot := w.sandbox, w.sandbox.slots[0]
	own, err := s.pod.Env(slot.spec)
	if err != nil {
		return fmt.Errorf("%w: %w", backend.ErrNoStart, err)
	}
	last := workload.ParseEnv(env, backend.WorkshopEnv(w.dir, w.cache, s.home(), s.tmp()))
	p := &program{backend: s.backend, command: command{args, last.Over(own.Over(append(s.baseEnv(slot), noPrompts...))), w.dir}}
	defer func() { _ = p.Remove() }()
	return supervise.RunStep(w.ctx, ctx, p, output)
}

func (w *workshop) Close() {
	w.cancel()
	w.sandbox.Close()
}
