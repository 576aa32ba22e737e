package build

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/build/language"
	"rouse.dev/rouse/internal/build/toolchain"
	"rouse.dev/rouse/internal/disk"
)

// MaxTime is how long a build may take.
const MaxTime = 15 * time.Minute

// An Opener opens a workshop on the folders of the code and of the tools' cache.
type Opener func(ctx context.Context, code, cache string) (backend.Workshop, error)

// A Site is where a build runs.
type Site struct {
	Function *functions.Function
	// Revision has the build's variables, volumes and resources.
	Revision *servingv1.Revision
	// Open is for builds on one machine.
	Open Opener
}

// A job is one build.
type job struct {
	*Request
	store    *Store
	output   io.Writer
	open     Opener
	opened   backend.Workshop
	code     string
	inPlace  bool     // code is the caller's, and the store will not outlive it
	installs bool     // there is a dependency file to install from
	linked   []string // the paths in code that installs have made
	artifact Artifact
}

// Build returns the artifact of a request, and makes it if need be. The tools' output goes to
// output, and the error quotes the part that matters.
func (s *Store) Build(ctx context.Context, r *Request, open Opener, output io.Writer) (*Artifact, error) {
	return s.BuildAt(ctx, "", r, open, output)
}

// BuildAt is Build for a store that is thrown away afterwards, as a Pod's is. It makes the code in an
// empty folder, which may be a mount of its own, and leaves it there. With no folder it is Build.
func (s *Store) BuildAt(ctx context.Context, code string, r *Request, open Opener, output io.Writer) (*Artifact, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, MaxTime, fmt.Errorf("the build was stopped after %v: check its output, or deploy an image", MaxTime))
	defer cancel()
	defer s.holdNamespace(r.Namespace)()
	ctx, unwatch := s.whileRoom(ctx)
	defer unwatch()
	work, err := s.tempDir()
	if err != nil {
		return nil, s.blameDisk(err)
	}
	j := &job{Request: r, store: s, output: output, open: open, code: cmp.Or(code, filepath.Join(work, "root", codeDir)), inPlace: code != ""}
	defer func() {
		if j.opened != nil {
			j.opened.Close()
		}
		_ = disk.RemoveTree(work) // or else at the next start
	}()
	artifact, err := j.run(ctx, work)
	if err != nil && ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	if err != nil { // a tool has its own words for a full disk, if any
		return nil, s.blameDisk(cmp.Or(s.Disk.Room(), err))
	}
	return artifact, nil
}

// holdNamespace keeps collections out of a namespace until release is called.
func (s *Store) holdNamespace(namespace string) (release func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.building[namespace]++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.building[namespace]--; s.building[namespace] == 0 {
			delete(s.building, namespace)
		}
	}
}

func (j *job) run(ctx context.Context, work string) (_ *Artifact, err error) {
	if !j.inPlace {
		if err := errors.Join(makeDir(filepath.Dir(j.code)), makeDir(j.code)); err != nil {
			return nil, err
		}
	}
	if j.artifact.Source, err = j.obtain(ctx); err != nil {
		return nil, err
	}
	j.artifact.Name, j.artifact.Version = j.NameFor(j.artifact.Source), j.Version
	if built := j.store.Artifact(j.Namespace, j.artifact.Name); built != nil {
		return built, nil
	}
	if err := j.make(ctx); err != nil {
		return nil, err
	}
	if j.inPlace {
		return &j.artifact, nil
	}
	text, err := json.Marshal(&j.artifact)
	record := filepath.Join(work, artifactFile)
	if err := errors.Join(err, os.WriteFile(record, text, 0o600), syncPath(record), syncTree(j.code, j.linked)); err != nil {
		return nil, err
	}
	path := j.store.path(j.Namespace, artifacts, j.artifact.Name)
	if _, err := os.Stat(path); err == nil && readArtifact(path) == nil { // damaged, and in the way
		_ = disk.RemoveTree(path)
	}
	return &j.artifact, j.store.publish(work, path)
}

func (j *job) make(ctx context.Context) error {
	code, err := os.OpenRoot(j.code)
	if err != nil {
		return err
	}
	defer func() { _ = code.Close() }()
	// All reading of the source comes before any of its commands has run.
	if err := j.layOut(ctx, code); err != nil {
		return err
	}
	if j.artifact.Command, err = j.command(code); err != nil {
		return err
	}
	steps, err := j.plan(ctx, code)
	if err != nil {
		return err
	}
	if err := j.askVersion(ctx); err != nil {
		return err
	}
	for _, step := range steps {
		if err := j.install(ctx, step); err != nil {
			return err
		}
	}
	if !j.Runtime.Has(language.Compile) {
		return nil
	}
	warnings, err := j.step(ctx, "compiling", script(language.Compile))
	j.artifact.Warnings = append(j.artifact.Warnings, warnings...)
	return err
}

// askVersion leaves the version unknown if the image's find.sh fails: a later step says why.
func (j *job) askVersion(ctx context.Context) error {
	if j.Version != "" || !j.Runtime.Has(language.Find) {
		return nil
	}
	workshop, err := j.workshop(ctx)
	if err != nil {
		return err
	}
	var said excerpt
	_ = workshop.Run(ctx, script(language.Find), nil, &said)
	j.artifact.Version = toolchain.Parse(said.String()).Version
	return nil
}

// workshop opens at the first need.
func (j *job) workshop(ctx context.Context) (_ backend.Workshop, err error) {
	if j.opened == nil {
		cache := j.store.path(j.Namespace, caches, j.digest())
		if err := os.MkdirAll(cache, 0o700); err != nil {
			return nil, err
		}
		j.store.use(cache)
		opened, err := j.open(ctx, j.code, cache)
		if err != nil {
			return nil, PlaceError{err}
		}
		j.opened = opened
	}
	return j.opened, nil
}

// step runs one script, and returns the warnings that it printed.
func (j *job) step(ctx context.Context, doing string, args []string) (warnings []string, err error) {
	workshop, err := j.workshop(ctx)
	if err != nil {
		return nil, err
	}
	env := []string{
		"MOD_NAME=" + j.Module, "FUNC_HANDLER=" + j.Function, "KUBELESS_FUNC_NAME=" + j.Function,
		"FUNC_RUNTIME=" + j.Runtime.Name, "KUBELESS_DEPS_FILE=" + j.Runtime.DependencyFile,
	}
	var said excerpt
	switch err := workshop.Run(ctx, args, env, io.MultiWriter(j.output, &said)); {
	case err == nil:
		return said.warnings, nil
	case errors.Is(err, backend.ErrNoStart):
		return nil, PlaceError{fmt.Errorf("%s failed (it %w)", doing, err)}
	default:
		return said.warnings, &ToolError{Step: doing, Err: err, Output: said.String()}
	}
}
