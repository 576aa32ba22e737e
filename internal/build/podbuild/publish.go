package podbuild

import (
	"context"
	"errors"
	"fmt"

	"rouse.dev/rouse/internal/build"
	"rouse.dev/rouse/internal/build/builder"
	"rouse.dev/rouse/internal/store"
)

// publish gives what a Pod has handed in its names, the record last. It may be repeated.
func (r *run) publish(ctx context.Context, result *builder.Result) (*build.Artifact, error) {
	namespace, artifact := r.request.Namespace, result.Artifact
	if result.Installs {
		_ = r.store.Copy(ctx, r.blob(installsPart), store.Name(namespace, store.Installs, r.function)) // or else the next build installs again
	}
	if result.Failure != nil {
		return nil, result.Failure.Err()
	}
	want := r.request.Name()
	if artifact == nil || !build.IsChecksum(artifact.Source) || want != "" && want != r.request.NameFor(artifact.Source) {
		return nil, errors.New("the build's result is not for this source: deploy the function again")
	}
	artifact.Name, artifact.Installs = r.request.NameFor(artifact.Source), nil
	artifact, err := r.keep(ctx, artifact)
	if away, ok := errors.AsType[store.AwayError](err); ok {
		return nil, away
	} else if err != nil {
		return nil, build.PlaceError{Err: fmt.Errorf("storing the built code: %w", err)}
	}
	return artifact, nil
}

// keep stores an artifact, or returns the one that has its name: another function may have had the same
// built meanwhile, and its instances run that.
func (r *run) keep(ctx context.Context, artifact *build.Artifact) (*build.Artifact, error) {
	namespace := r.request.Namespace
	earlier, err := r.record(ctx, namespace, artifact.Name)
	if err == nil && r.request.Source.URL != "" {
		err = r.keepDownload(ctx, artifact.Source)
	}
	if err != nil || earlier != nil {
		return earlier, err
	}
	if err := r.store.Copy(ctx, r.blob(artifactPart), store.Name(namespace, store.Artifacts, artifact.Name)); err != nil {
		return nil, err
	}
	return artifact, r.putJSON(ctx, store.Name(namespace, store.Records, artifact.Name), artifact)
}

// keepDownload passes a source through the controller, which does not take a Pod's word for its checksum.
func (r *run) keepDownload(ctx context.Context, checksum string) error {
	if r.store.Has(ctx, store.Name(r.request.Namespace, store.Sources, checksum)) == nil {
		return nil
	}
	content, err := r.store.Link(r.blob(sourcePart)).Get(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	err = r.putSource(ctx, r.request.Namespace, checksum, content)
	if place, ok := errors.AsType[build.PlaceError](err); ok {
		return place.Err
	}
	return err
}
