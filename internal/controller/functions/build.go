package functions

import (
	"context"
	"errors"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"

	api "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/build"
	"rouse.dev/rouse/internal/build/language"
	"rouse.dev/rouse/internal/build/toolchain"
	"rouse.dev/rouse/internal/function"
)

// toolchainRetry is how often a function looks for a toolchain that the machine lacks.
const toolchainRetry = 10 * time.Second

// An outcome is how the build of a function's present spec stands.
type outcome struct {
	condition servingv1.Condition
	code      function.Code
	warnings  []string
	// hint is for any failure of the code: its runtime is retired.
	hint  string
	retry time.Duration
}

// A plan is a request, and the image that it names. Until an image of a registry has been pinned, the
// request has no toolchain.
type plan struct {
	build.Request
	image string
}

// build finds a function's artifact, or sees that it is being made. It notes both in the status.
func (c *Controller) build(ctx context.Context, fn *api.Function) outcome {
	key := client.ObjectKeyFromObject(fn)
	if function.Image(&fn.Spec) != "" {
		c.forget(key)
		fn.Status.Build = nil
		delete(fn.Status.Annotations, memoAnnotation)
		return outcome{condition: fine}
	}
	p, err := c.plan(fn)
	if err != nil {
		c.forget(key)
		return outcome{condition: failed("InvalidSpec", "The function cannot be built: %v.", err)}
	}
	if err := c.chooseToolchain(ctx, fn, p); err != nil {
		c.forget(key)
		return outcome{condition: failed("NoToolchain", "The function cannot be built: %v.", err), retry: toolchainRetry}
	}
	artifact, err := c.Store.Find(ctx, &p.Request)
	if err != nil {
		artifact = remembered(fn, &p.Request)
	}
	if artifact != nil {
		c.forget(key)
		return success(fn, p, artifact)
	}
	if built := fn.Status.Build; err == nil && built != nil && built.Artifact == p.Name() {
		c.forgetSuccess(key) // what it made has been lost
	}
	a := c.attempt(fn, p)
	fn.Status.OutputGeneration = fn.Generation
	switch result := a.result(); {
	case result == nil:
		return outcome{condition: unknown(api.ReasonBuilding, "The source is being built.")}
	case result.err == nil:
		return success(fn, result.plan, result.artifact)
	default:
		var hint string
		if _, ok := errors.AsType[*build.ToolError](result.err); ok {
			hint = retiredHint(p.Runtime, p.Version)
		}
		return outcome{condition: failed(api.ReasonBuildFailed, "The function cannot be built: %v%s", result.err, hint), retry: a.untilRetry()}
	}
}

func (c *Controller) plan(fn *api.Function) (*plan, error) {
	p := &plan{Request: build.Request{Namespace: fn.Namespace, Runtime: c.Settings().Runtimes[fn.Spec.Runtime], Deps: fn.Spec.Deps, OwnDeps: fn.Spec.Content().Deps}}
	if p.Runtime == nil {
		return nil, fmt.Errorf("the runtime table no longer has %s: restore it in %s, or choose another", fn.Spec.Runtime, language.ConfigMap)
	}
	if c.Workshop == nil {
		p.Architecture = architecture(fn)
	}
	var handlerErr, sourceErr error
	p.Module, p.Function, handlerErr = function.Handler(&fn.Spec)
	p.Source, sourceErr = function.Source(&fn.Spec)
	// A URL without a checksum is fetched once for each spec.
	if status := &fn.Status; p.Source.URL != "" && p.Source.Checksum == "" && status.Build != nil && status.Build.Generation == fn.Generation {
		p.Source.Checksum = status.Build.Source
	}
	return p, errors.Join(handlerErr, sourceErr)
}

// chooseToolchain prefers the host's. An image keeps its pin until the table names another, so that
// a redeploy asks no registry.
func (c *Controller) chooseToolchain(ctx context.Context, fn *api.Function, p *plan) error {
	missing := fmt.Errorf("the server uses only images, and the runtime %s has none: give it one in %s", p.Runtime.Name, language.ConfigMap)
	if c.Toolchains != nil {
		p.image = toolchain.Registry + p.Runtime.Name
		since := time.Unix(0, c.lastRound.Load())
		if fn.IsFailed() && fn.Status.ObservedGeneration != fn.Generation { // the user may have installed what it lacked
			since = time.Now().Add(-time.Second)
		}
		found, err := c.Toolchains.FindSince(ctx, p.image, since)
		if missing = err; err == nil {
			p.Toolchain, p.Version = p.image+"@"+found.Digest(), found.Version
			return nil
		}
	}
	if p.image = p.Runtime.Image; p.image != "" && c.RuntimeImage != nil {
		p.image = c.RuntimeImage(p.image)
	}
	switch {
	case p.image == "":
		return missing
	case c.Pin == nil && !p.Runtime.Has(language.Find):
		return fmt.Errorf("the runtime %s has only the image %s: start the server as root with runc, or give the runtime a %s in %s", p.Runtime.Name, p.image, language.Find, language.ConfigMap)
	case c.Pin == nil:
		return fmt.Errorf("%w; install it on the server's PATH, or start the server as root with runc, so that it can use the image %s", missing, p.image)
	case fn.Status.Build != nil && fn.Status.Build.Image == p.image:
		p.Toolchain, p.Version = fn.Status.Build.ImageDigest, fn.Status.Build.Version
	}
	return nil
}

func success(fn *api.Function, p *plan, artifact *build.Artifact) outcome {
	fn.Status.Build = &api.Build{
		Generation: fn.Generation, Artifact: artifact.Name, Source: artifact.Source,
		Toolchain: api.ToolchainHost, Image: p.image, ImageDigest: p.Toolchain, Version: artifact.Version,
	}
	if p.Architecture != "" {
		writeMemo(fn, p.Architecture, artifact)
	}
	code := function.Code{Image: p.image, Artifact: artifact.Name, Command: artifact.Command, Architecture: p.Architecture}
	o := outcome{condition: fine, code: code, hint: retiredHint(p.Runtime, artifact.Version)}
	if _, onHost := toolchain.Runtime(p.image); !onHost {
		fn.Status.Build.Toolchain, o.code.Image = api.ToolchainImage, p.Toolchain
	}
	if runtime := p.Runtime; !runtime.Fits(artifact.Version) {
		o.warnings = []string{fmt.Sprintf("the runtime %s runs on %s %s here", runtime.Name, runtime.Title, artifact.Version)}
	}
	o.warnings = append(o.warnings, artifact.Warnings...)
	return o
}

func retiredHint(runtime *language.Runtime, version string) string {
	if !runtime.Retired || version != "" && runtime.Fits(version) {
		return ""
	}
	current := "the current " + runtime.Title
	if version != "" {
		current = runtime.Title + " " + version
	}
	return fmt.Sprintf("\nThe runtime %s is retired, and %s was used in its place: code or dependencies for %[1]s may need porting.", runtime.Name, current)
}
