package platform

import (
	"context"
	"time"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/backend/process"
	"rouse.dev/rouse/internal/backend/supervise"
	"rouse.dev/rouse/internal/build"
	"rouse.dev/rouse/internal/build/language"
	"rouse.dev/rouse/internal/build/toolchain"
	"rouse.dev/rouse/internal/image"
	"rouse.dev/rouse/internal/logs"
	"rouse.dev/rouse/internal/pods"
	"rouse.dev/rouse/internal/token"
	"rouse.dev/rouse/internal/workload"
)

// Isolation is what instances and builds run in.
type Isolation string

// The kinds of isolation. Containers need CheckContainers to pass.
const (
	Containers Isolation = "container"
	Processes  Isolation = "process"
)

// A runner is the backend of either isolation.
type runner interface {
	Launcher(revision *servingv1.Revision, sources workload.Sources, deadline func() time.Duration) *supervise.Launcher
	Workshop(ctx context.Context, revision *servingv1.Revision, sources workload.Sources, dir, cache string) (backend.Workshop, error)
	WorkshopImages() []string
	Pods() *pods.View
	SleepMemory() int64
	Hurry()
	Close() error
}

func (p *Platform) openBackend() (err error) {
	if p.images, err = image.Open(p.dir.Path("images")); err != nil {
		return err
	}
	if p.artifacts, err = build.Open(p.dir.Path("functions")); err != nil {
		return err
	}
	if p.logs, err = logs.Open(p.dir.Path("logs")); err != nil {
		return err
	}
	p.cleanup(p.logs.Close)
	if p.tokens, err = token.Open(p.dir.Path("pki")); err != nil {
		return err
	}
	p.toolchains = toolchain.NewFinder(func() language.Table { return p.settings.Current().Runtimes })
	options := supervise.Options{
		RunDir:      p.dir.Path("run"),
		ClaimsDir:   p.dir.Path("claims"),
		SleepMemory: p.options.SleepMemory,
		Logs:        p.logs,
		Tokens:      p.tokens,
		Account:     p.account,
		Toolchains:  p.toolchains,
		Artifact:    p.artifacts.Root,
		Warn:        p.warn,
	}
	if p.containers {
		p.backend, err = p.openContainers(options)
	} else {
		p.backend, err = process.Open(options)
	}
	if err == nil {
		p.onStop(func(hurry context.Context) error {
			defer context.AfterFunc(hurry, p.backend.Hurry)()
			return p.backend.Close()
		})
	}
	return err
}

// pin returns an image with its digest, if the backend can run it.
func (p *Platform) pin(ctx context.Context, ref string, access image.Access) (string, error) {
	if _, onHost := toolchain.Runtime(ref); onHost {
		return p.toolchains.Pin(ctx, ref)
	}
	if !p.containers {
		return "", process.Refuse(ref)
	}
	return p.images.Resolve(ctx, ref, access)
}
