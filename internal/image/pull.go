package image

import (
	"context"
	"errors"
	"fmt"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
)

// maxMetadata bounds a configuration or manifest, which is held in memory.
const maxMetadata = 8 << 20

// pull is a download that several callers wait for.
type pull struct {
	cancel  context.CancelFunc
	waiters int // guarded by the store's mu

	done chan struct{} // closed once rec and err are set
	rec  *record
	err  error
}

func (s *Store) sharePull(ctx context.Context, ref name.Digest, a Access) (*record, error) {
	// One caller's wrong password must not fail another. Their layers are still fetched once.
	key := fmt.Sprintf("%s %x", ref.Name(), a.DockerConfigs)
	s.mu.Lock()
	p := s.pulls[key]
	if p == nil {
		pullCtx, cancel := context.WithCancel(context.WithoutCancel(ctx))
		p = &pull{cancel: cancel, done: make(chan struct{})}
		s.pulls[key] = p
		go func() {
			defer close(p.done)
			p.rec, p.err = s.pull(pullCtx, ref, a)
		}()
	}
	p.waiters++
	s.mu.Unlock()

	defer func() {
		s.mu.Lock()
		p.waiters--
		last := p.waiters == 0
		if last {
			delete(s.pulls, key)
		}
		s.mu.Unlock()
		if last {
			p.cancel()
			<-p.done
		}
	}()
	select {
	case <-p.done:
		return p.rec, p.err
	case <-ctx.Done():
		return nil, fmt.Errorf("the pull of image %s did not finish: %w", ref, ctx.Err())
	}
}

func (s *Store) pull(ctx context.Context, ref name.Digest, a Access) (*record, error) {
	if _, rec := s.lookup(ref.Name()); rec != nil {
		return rec, nil // another pull ended since the caller looked
	}
	var rec *record
	err := askRegistry(ctx, ref, a, func(puller *remote.Puller) error {
		src, err := remoteSource(ctx, puller, ref)
		if err != nil {
			return err
		}
		defer s.hold(src)()
		if rec, err = s.unpack(ctx, src); err != nil {
			return err
		}
		return s.add(index{Images: map[string]*record{ref.Name(): rec}})
	})
	return rec, err
}

func remoteSource(ctx context.Context, puller *remote.Puller, ref name.Digest) (source, error) {
	desc, err := puller.Get(ctx, ref)
	// An index cannot contain itself, as it is named by its digest.
	for err == nil && desc.MediaType.IsIndex() {
		var entry v1.Descriptor
		if entry, err = pickFromIndex(desc.Manifest); err == nil {
			desc, err = puller.Get(ctx, ref.Context().Digest(entry.Digest.String()))
		}
	}
	if err != nil {
		return source{}, err
	}
	img, err := desc.Image()
	if err != nil {
		return source{}, err
	}
	manifest, err := img.Manifest()
	if err != nil {
		return source{}, err
	}
	if size := manifest.Config.Size; size < 0 || size > maxMetadata || !manifest.Config.MediaType.IsConfig() {
		return source{}, errors.New("it is not a container image; check the name")
	}
	var src source
	if src.config, err = img.ConfigFile(); err != nil {
		return source{}, err
	}
	for _, d := range manifest.Layers {
		layer, err := img.LayerByDigest(d.Digest)
		if err != nil {
			return source{}, err
		}
		src.layers = append(src.layers, layer.Compressed)
	}
	return src, nil
}
