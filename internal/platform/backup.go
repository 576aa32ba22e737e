package platform

import (
	"context"
	"errors"
	"io"

	"rouse.dev/rouse/internal/backup"
)

func (p *Platform) backUp(ctx context.Context, to io.Writer) error {
	if !p.ready.Load() {
		return errors.New("the server is starting or stopping; try again in a moment")
	}
	return backup.Source{
		Dir: p.dir, Disk: p.disk, Objects: p.api.Database(), Images: p.images, Functions: p.artifacts,
		Backlog: p.backlog, Storage: p.storage, Version: p.options.Version,
	}.Take(ctx, to)
}
