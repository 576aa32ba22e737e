package builder

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/build"
	"rouse.dev/rouse/internal/build/archive"
	"rouse.dev/rouse/internal/store"
)

const (
	// patience outlasts a store that moves to another node.
	patience = 2 * time.Minute
	// maxJob is above the largest Function and runtime together.
	maxJob = 16 << 20
)

type run struct {
	Job
	work, code string
	local      *build.Store
	output     io.Writer
}

// Run does the job that link leads to, with the code in the empty folder code and all else in work.
// A build that fails is a result like any other: the error says that there is none.
func Run(ctx context.Context, link store.Link, work, code string, output io.Writer) (err error) {
	r := &run{work: work, code: code, output: &capped{to: output}}
	var text []byte
	if err := store.Retry(ctx, patience, func() (err error) {
		text, err = link.Read(ctx, maxJob)
		return err
	}); err != nil {
		return fmt.Errorf("fetching the job: %w", err)
	}
	if err := json.Unmarshal(text, &r.Job); err != nil || r.Request.Runtime == nil {
		return errors.New("the job cannot be read: give the controller and its builds the same image")
	}
	r.Request.Runtime.Name = r.Runtime
	if r.local, err = build.Open(filepath.Join(work, "store")); err != nil {
		return err
	}
	var result Result
	if err := r.build(ctx, &result); ctx.Err() != nil {
		return errors.New("the build was stopped")
	} else if err != nil {
		result.Artifact, result.Failure = nil, failure(err)
	}
	if text, err = json.Marshal(result); err != nil {
		return err
	}
	return store.Retry(ctx, patience, func() error { return r.Made.Result.Put(ctx, bytes.NewReader(text)) })
}

func (r *run) build(ctx context.Context, result *Result) (err error) {
	namespace := r.Request.Namespace
	if err := r.fetchSource(ctx); err != nil {
		return err
	}
	if err := r.local.ImportInstalls(namespace, func(dir string) error { return unpack(ctx, r.Installs, dir) }); err != nil && !errors.Is(err, fs.ErrNotExist) {
		fmt.Fprintln(r.output, "The last build's dependencies cannot be used:", err)
	}
	result.Artifact, err = r.local.BuildAt(ctx, r.code, &r.Request, func(_ context.Context, code, cache string) (backend.Workshop, error) {
		return openWorkshop(r.work, code, cache)
	}, r.output)
	if err := r.local.ExportInstalls(namespace, func(dir string) error {
		err := pack(ctx, r.Made.Installs, dir)
		result.Installs = err == nil
		return err
	}); err != nil {
		fmt.Fprintln(r.output, "The dependencies cannot be kept for the next build:", err)
	}
	if err != nil {
		return err
	}
	if r.Request.Source.URL != "" && r.Source.URL == "" {
		if err := r.handInSource(ctx, result.Artifact.Source); err != nil {
			return fmt.Errorf("storing the source: %w", err)
		}
	}
	if err = pack(ctx, r.Made.Artifact, r.code); errors.Is(err, archive.ErrTooLarge) || errors.Is(err, store.ErrTooLarge) {
		return fmt.Errorf("the built code cannot be stored: %w; deploy an image", err)
	} else if err != nil {
		return fmt.Errorf("storing the built code: %w", err)
	}
	return nil
}

func (r *run) fetchSource(ctx context.Context) error {
	if r.Source.URL == "" {
		return nil
	}
	err := store.Retry(ctx, patience, func() error {
		content, err := r.Source.Get(ctx)
		if err != nil {
			return err
		}
		defer func() { _ = content.Close() }()
		_, err = r.local.PutSource(r.Request.Namespace, r.Request.Source.Checksum, content)
		return err
	})
	if err != nil {
		return build.PlaceError{Err: fmt.Errorf("fetching the source from the store: %w", err)}
	}
	return nil
}

func (r *run) handInSource(ctx context.Context, checksum string) error {
	return store.Retry(ctx, patience, func() error {
		file, err := os.Open(r.local.SourcePath(r.Request.Namespace, checksum))
		if err != nil {
			return err
		}
		defer func() { _ = file.Close() }()
		return r.Made.Source.Put(ctx, file)
	})
}

// capped ends a little after what the controller keeps, so that the kubelet need not rotate the log.
type capped struct {
	to   io.Writer
	size int
}

func (c *capped) Write(p []byte) (int, error) {
	if c.size <= build.MaxOutput {
		c.size += len(p)
		_, _ = c.to.Write(p)
	}
	return len(p), nil
}
