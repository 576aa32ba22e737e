package image

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/google/go-containerregistry/pkg/name"
)

// Load stores the images of a `docker save` or OCI archive, plain or compressed with gzip or zstd,
// of at most MaxSize. It stores all of them or none. If as is not empty, the archive must hold one
// image, which takes that name in place of its own.
//
// A tag that named another image moves, and that image stays under its digest until it is pruned.
func (s *Store) Load(ctx context.Context, r io.Reader, as string) ([]Info, error) {
	loaded, err := s.load(ctx, r, as)
	if err != nil {
		return nil, fmt.Errorf("cannot load the archive: %w", cmp.Or(ctx.Err(), s.Disk.Explain(err)))
	}
	return loaded.list(), nil
}

func (s *Store) load(ctx context.Context, r io.Reader, as string) (index, error) {
	more := index{Images: map[string]*record{}, Tags: map[string]string{}}
	if as != "" {
		if _, err := parseRef(as); err != nil {
			return more, err
		}
	}
	if err := s.Disk.Room(); err != nil {
		return more, err
	}
	dir, err := os.MkdirTemp(s.tmpDir(), "load-")
	if err != nil {
		return more, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	files, err := spoolArchive(contextReader{ctx, r}, dir, s.Disk)
	if err != nil {
		return more, err
	}
	images, err := files.images()
	if err != nil {
		return more, err
	}
	if as != "" {
		if slices.ContainsFunc(images, func(img archived) bool { return img.digest != images[0].digest }) {
			return more, errors.New("it holds several images, and --name can name only one; tag them before saving")
		}
		images = images[:1]
		images[0].names = []string{as}
	}

	for _, img := range images {
		refs, err := img.refs()
		if err != nil {
			return more, err
		}
		defer s.hold(img.source)()
		rec, err := s.unpack(ctx, img.source)
		if err != nil {
			return more, fmt.Errorf("image %s: %w", refs[0], err)
		}
		rec.Loaded = true
		for _, ref := range refs {
			pinned := ref.Context().Digest(img.digest.String()).Name()
			more.Images[pinned] = rec
			if tag, ok := ref.(name.Tag); ok {
				more.Tags[tag.Name()] = pinned
			}
		}
	}
	return more, s.add(more)
}

func (img archived) refs() ([]name.Reference, error) {
	if len(img.names) == 0 {
		return nil, errors.New("it holds an image without a name; give one with --name, or tag the image before saving")
	}
	var refs []name.Reference
	for _, n := range img.names {
		ref, err := parseRef(n)
		if err != nil {
			return nil, err
		}
		if d, ok := ref.(name.Digest); ok && d.DigestStr() != img.digest.String() {
			return nil, fmt.Errorf("the image named %s has the digest %s; give it a tag with --name", n, img.digest)
		}
		refs = append(refs, ref)
	}
	return refs, nil
}
