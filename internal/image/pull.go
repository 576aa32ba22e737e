package image

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
)

const (
	// stallTimeout is how long a registry may send nothing.
	stallTimeout = time.Minute
	// maxMetadata bounds a configuration or manifest, which is held in memory.
	maxMetadata = 8 << 20
)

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

func resolveRemote(ctx context.Context, ref name.Reference, a Access) (pinned string, err error) {
	err = askRegistry(ctx, ref, a, func(puller *remote.Puller) error {
		// HEAD does not count against Docker Hub's pull limit.
		desc, err := puller.Head(ctx, ref)
		if err != nil {
			return err
		}
		pinned = ref.Context().Digest(desc.Digest.String()).Name()
		return nil
	})
	return pinned, err
}

// askRegistry calls ask with each credential in turn until one is let in, and explains a failure.
func askRegistry(ctx context.Context, ref name.Reference, a Access, ask func(*remote.Puller) error) error {
	logins, unreadable := credentials(ref.Context(), a.DockerConfigs)
	var err error
	for _, login := range logins {
		var puller *remote.Puller
		puller, err = remote.NewPuller(remote.WithAuthFromKeychain(login),
			remote.WithTransport(registryTransport), remote.WithUserAgent("rouse"))
		if err == nil {
			err = ask(puller)
		}
		// Some registries answer 404 to hide a repository from those who may not read it.
		if code := statusCode(err); code != http.StatusUnauthorized && code != http.StatusForbidden && code != http.StatusNotFound {
			break
		}
	}
	if err == nil {
		return nil
	}
	return explain(err, ref, len(logins) > 1, unreadable)
}

func statusCode(err error) int {
	if refusal, ok := errors.AsType[*transport.Error](err); ok {
		return refusal.StatusCode
	}
	return 0
}

func explain(err error, ref name.Reference, hadSecret bool, unreadable error) error {
	registry := ref.Context().RegistryStr()
	switch statusCode(err) {
	case http.StatusNotFound:
		return fmt.Errorf("image %s was not found in its registry; check the name and tag, then push it or use `rouse image load FILE`", ref)
	case http.StatusUnauthorized, http.StatusForbidden:
		switch {
		case unreadable != nil:
			return fmt.Errorf("%s denied access to image %s, and %w", registry, ref, unreadable)
		case hadSecret:
			return fmt.Errorf("%s denied access to image %s with the pull secret; check the name, and the secret's user and password", registry, ref)
		}
		return fmt.Errorf("%s denied access to image %s, which is private or does not exist; check the name, add a pull secret for that registry, or use `rouse image load FILE`", registry, ref)
	case http.StatusTooManyRequests:
		return fmt.Errorf("%s is limiting pulls of image %s; wait, or add a pull secret for that registry", registry, ref)
	}
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("cannot reach %s for image %s (%w); check the name and the network, or use `rouse image load FILE`", registry, ref, failed.Err)
	}
	if strings.Contains(err.Error(), "\n") {
		err = errors.New(strings.Join(strings.Fields(err.Error()), " ")) // a proxy's error page
	}
	return fmt.Errorf("cannot pull image %s: %w", ref, err)
}

// registryTransport gives up on a connection that has gone silent, which would otherwise hold up
// every image that shares the layer on it.
var registryTransport = func() http.RoundTripper {
	t := remote.DefaultTransport.(*http.Transport).Clone()
	dial := t.DialContext
	t.IdleConnTimeout = stallTimeout / 2
	t.DialContext = func(ctx context.Context, network, addr string) (net.Conn, error) {
		conn, err := dial(ctx, network, addr)
		if err != nil {
			return nil, err
		}
		return impatientConn{conn}, nil
	}
	return t
}()

type impatientConn struct{ net.Conn }

func (c impatientConn) Read(p []byte) (int, error) {
	if err := c.SetReadDeadline(time.Now().Add(stallTimeout)); err != nil {
		return 0, err
	}
	return c.Conn.Read(p)
}
