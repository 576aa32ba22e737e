package builder

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	"rouse.dev/rouse/internal/build/archive"
	"rouse.dev/rouse/internal/store"
)

// fetchPatience is short, as the Revision's status can only say why once Fetch has failed. The
// kubelet then starts it again.
const fetchPatience = 45 * time.Second

// Fetch puts the artifact that link leads to into dir.
func Fetch(ctx context.Context, link store.Link, dir string) error {
	switch err := store.Retry(ctx, fetchPatience, func() error { return unpack(ctx, link, dir) }); {
	case err == fs.ErrNotExist: //nolint:errorlint // a wrapped one is about the folder
		return errors.New("the store does not have this revision's built code: deploy the Function again, not its Service")
	case err != nil:
		return fmt.Errorf("the function's code cannot be fetched: %w", err)
	}
	return nil
}

func unpack(ctx context.Context, link store.Link, dir string) error {
	content, err := link.Get(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = content.Close() }()
	return archive.Unpack(content, dir)
}

func pack(ctx context.Context, link store.Link, dir string) error {
	return store.Retry(ctx, patience, func() error {
		reader, writer := io.Pipe()
		packed := make(chan error, 1)
		go func() {
			err := archive.Pack(writer, dir)
			_ = writer.CloseWithError(err)
			packed <- err
		}()
		err := link.Put(ctx, reader)
		_ = reader.Close()
		if own := <-packed; own != nil && !errors.Is(own, io.ErrClosedPipe) {
			return own
		}
		return err
	})
}
