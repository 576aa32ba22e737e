package functions

import (
	"context"
	"io"
	"time"

	"rouse.dev/rouse/internal/build"
)

// A Store builds code, and keeps it.
type Store interface {
	// Find returns the artifact that Build would, if it needs no work, and otherwise nil. An error means
	// that the store cannot say just now.
	Find(ctx context.Context, r *build.Request) (*build.Artifact, error)
	// NewOutput replaces a function's output. ctx is that of its build.
	NewOutput(ctx context.Context, namespace, function string) (io.WriteCloser, error)
	// Build's context ends with build.ErrStopping if the build is still wanted.
	Build(ctx context.Context, site build.Site, r *build.Request, output io.Writer) (*build.Artifact, error)
	Collect(ctx context.Context, inUse map[string]*build.InUse, now time.Time) error
}

// Local returns the store of one machine, which builds in Options.Workshop.
func Local(store *build.Store) Store { return local{store} }

type local struct{ store *build.Store }

func (l local) Find(_ context.Context, r *build.Request) (*build.Artifact, error) {
	return l.store.Find(r), nil
}

func (l local) NewOutput(_ context.Context, namespace, function string) (io.WriteCloser, error) {
	output, err := l.store.NewOutput(namespace, function)
	if err != nil {
		return nil, err
	}
	return output, nil
}

func (l local) Build(ctx context.Context, site build.Site, r *build.Request, output io.Writer) (*build.Artifact, error) {
	return l.store.Build(ctx, r, site.Open, output)
}

func (l local) Collect(_ context.Context, inUse map[string]*build.InUse, now time.Time) error {
	return l.store.Collect(inUse, now)
}
