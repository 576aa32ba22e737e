package functions

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/build"
	"rouse.dev/rouse/internal/controller/loop"
	"rouse.dev/rouse/internal/function"
	"rouse.dev/rouse/internal/image"
	"rouse.dev/rouse/internal/workload"
)

// A failed build is tried again after a pause that doubles. Where the source is not to blame, as when
// a Secret has yet to be created, that is soon and for ever. Otherwise only a package registry that
// was away can make a difference.
const (
	firstPause, firstSourcePause, maxPause = 2 * time.Second, time.Minute, 10 * time.Minute
	maxSourceTries                         = 5
)

// An attempt is the tries at building one state of a function. It runs away from the controller's workers.
type attempt struct {
	subject string
	cancel  context.CancelFunc
	running atomic.Bool
	// last stays through the next try, so that the status does not flap.
	last atomic.Pointer[result]
}

type result struct {
	plan     *plan
	artifact *build.Artifact
	err      error
	tries    int
	retryAt  time.Time // zero for never
}

func (a *attempt) result() *result { return a.last.Load() }

// untilRetry is 0 if no timer is needed.
func (a *attempt) untilRetry() time.Duration {
	if last := a.result(); !a.running.Load() && !last.retryAt.IsZero() {
		return max(time.Until(last.retryAt), time.Millisecond)
	}
	return 0
}

// attempt returns the attempt for a function as it is now, and begins a try if one is due. The
// annotations count, so that a user can ask for another try.
func (c *Controller) attempt(fn *api.Function, p *plan) *attempt {
	key := client.ObjectKeyFromObject(fn)
	subject := build.Checksum(fmt.Appendln(nil, fn.UID, fn.Generation, fn.Annotations, p.Runtime.Digest(), p.image, p.Toolchain))
	c.mu.Lock()
	defer c.mu.Unlock()
	a := c.attempts[key]
	if a == nil || a.subject != subject {
		c.forgetLocked(key)
		a = &attempt{subject: subject, cancel: func() {}}
		c.attempts[key] = a
	}
	if a.running.Load() || c.stopping.Err() != nil {
		return a
	}
	next := &result{plan: new(*p), tries: 1}
	if last := a.result(); last != nil {
		if last.retryAt.IsZero() || time.Now().Before(last.retryAt) {
			return a
		}
		next.tries += last.tries
	}
	// The output exists before the status says so.
	ctx, cancel := context.WithCancel(c.stopping)
	output, err := c.Store.NewOutput(ctx, fn.Namespace, fn.Name)
	if err != nil {
		cancel()
		a.last.Store(next.end(nil, err))
		return a
	}
	a.cancel, fn = cancel, fn.DeepCopy()
	a.running.Store(true)
	c.tasks.Go(func() {
		defer cancel()
		artifact, err := c.try(ctx, fn, next.plan, output)
		c.hasBuilt.Store(true)
		next.plan.Source, next.plan.Deps = build.Source{}, "" // or they stay in memory
		if _ = output.Close(); ctx.Err() == nil {
			a.last.Store(next.end(artifact, err))
			a.running.Store(false)
			c.trigger.LookAgain(key, 0)
		}
	})
	return a
}

func (r *result) end(artifact *build.Artifact, err error) *result {
	r.artifact, r.err = artifact, err
	switch {
	case errors.As(err, new(build.PlaceError)):
		r.retryAfter(firstPause)
	case err != nil && r.tries < maxSourceTries:
		r.retryAfter(firstSourcePause)
	}
	return r
}

func (r *result) retryAfter(first time.Duration) {
	r.retryAt = time.Now().Add(min(first<<min(r.tries-1, 16), maxPause))
}

// try pins the plan's image if need be.
func (c *Controller) try(ctx context.Context, fn *api.Function, p *plan, output io.Writer) (*build.Artifact, error) {
	select {
	case c.slots <- struct{}{}:
	default:
		fmt.Fprintln(output, "Waiting for other builds")
		select {
		case c.slots <- struct{}{}:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
	defer func() { <-c.slots }()

	sources := loop.Sources{Cache: c.client}
	place, err := function.Workshop(fn, p.image)
	if err != nil {
		return nil, err
	}
	if cluster := c.Settings().Cluster; cluster != nil {
		place.Spec.RuntimeClassName = cmp.Or(place.Spec.RuntimeClassName, cluster.RuntimeClass(place.Labels))
		// A kubelet would wait for what is absent, and say so only in an Event.
		if err := (&workload.Pod{Revision: place, Sources: sources}).CheckSources(); err != nil {
			return nil, build.PlaceError{Err: err}
		}
	}
	if p.Toolchain == "" {
		fmt.Fprintln(output, "Using the image", p.image)
		if p.Toolchain, err = c.pin(ctx, p, place, sources); err != nil {
			return nil, err
		}
	}
	place.Status.ContainerStatuses = []servingv1.ContainerStatus{{Name: place.Spec.Containers[0].Name, ImageDigest: p.Toolchain}}
	site := build.Site{Function: fn, Revision: place, Open: func(ctx context.Context, code, cache string) (backend.Workshop, error) {
		return c.Workshop(ctx, place, sources, code, cache)
	}}
	return c.Store.Build(ctx, site, &p.Request, output)
}

// pin resolves the tag of the plan's image, with the pull secrets of the place where it is to run.
func (c *Controller) pin(ctx context.Context, p *plan, place *servingv1.Revision, sources workload.Sources) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, c.Settings().Deployment.DigestResolutionTimeout)
	defer cancel()
	access := image.Access{Never: place.Spec.Containers[0].ImagePullPolicy == corev1.PullNever}
	if c.PullSecrets != nil {
		access.DockerConfigs = c.PullSecrets(ctx, place)
	} else {
		access.DockerConfigs = workload.PullSecrets(place, sources)
	}
	pinned, err := c.Pin(ctx, p.image, access)
	if err != nil {
		advice := "install its toolchain on the server"
		if c.Toolchains == nil {
			advice = "give the function a pull secret if the image is private"
		}
		return "", build.PlaceError{Err: fmt.Errorf("the image of %s cannot be fetched: %w; %s, or name another image in config-runtimes", p.Runtime.Name, err, advice)}
	}
	return pinned, nil
}

// forget ends a function's attempt.
func (c *Controller) forget(key client.ObjectKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forgetLocked(key)
}

// forgetSuccess has a function built again whose attempt has succeeded.
func (c *Controller) forgetSuccess(key client.ObjectKey) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if a := c.attempts[key]; a != nil && a.result() != nil && a.result().err == nil {
		c.forgetLocked(key)
	}
}

func (c *Controller) forgetLocked(key client.ObjectKey) {
	if a := c.attempts[key]; a != nil {
		a.cancel()
		delete(c.attempts, key)
	}
}
