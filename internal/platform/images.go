package platform

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"rouse.dev/rouse/internal/image"
)

func (p *Platform) imagesInUse(ctx context.Context) ([]string, error) {
	if !p.ready.Load() {
		return nil, errNotReady
	}
	refs, err := p.serving.Load().ImagesInUse(ctx)
	return append(refs, p.backend.WorkshopImages()...), err
}

func (p *Platform) imagesChanged() {
	if controllers := p.serving.Load(); controllers != nil {
		controllers.ImagesChanged()
	}
}

// collectImages prunes the images that no revision uses, until ctx ends. It spares those that were
// loaded and still have their name: they may be the only copy, waiting for a deploy.
func (p *Platform) collectImages(ctx context.Context) error {
	keep := func(ctx context.Context) ([]string, error) {
		refs, err := p.imagesInUse(ctx)
		for _, info := range p.images.List() {
			refs = append(refs, info.Tags...)
		}
		return refs, err
	}
	ticker := time.NewTicker(image.PruneGrace)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
		// A prune writes to the disk, so an idle server makes none.
		refs, err := keep(ctx)
		slices.Sort(refs)
		if err != nil || !slices.ContainsFunc(p.images.List(), func(info image.Info) bool {
			_, used := slices.BinarySearch(refs, info.Ref)
			return !used && len(info.Tags) == 0
		}) {
			continue
		}
		if _, err := p.images.Prune(ctx, keep); err != nil && !errors.Is(err, image.ErrHeld) && p.ready.Load() {
			slog.Warn("cannot remove unused images", "error", err)
		}
	}
}
