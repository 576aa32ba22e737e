// Package podbuild builds functions in the Pods of a cluster, and keeps what they make in the store.
//
// A Pod writes only to blobs of its own run, which the controller then copies to their names. So no
// token that a Pod or its spec holds can change code that a revision runs.
package podbuild

import (
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"

	"rouse.dev/rouse/internal/build"
	"rouse.dev/rouse/internal/build/builder"
	"rouse.dev/rouse/internal/store"
)

const (
	// A reconcile waits for the store for glance at most, and after a failure none asks it for respite.
	glance, respite = 3 * time.Second, 10 * time.Second
	// brief bounds any other request that carries little.
	brief = 15 * time.Second
)

// Options describe a cluster.
type Options struct {
	Client kubernetes.Interface
	// Image is the platform's, which has the builder.
	Image string
	// StoreURL must work from every Pod. Key is the store's.
	StoreURL string
	Key      []byte
}

// Builds are those of one cluster. Only the leader may build and collect; any replica may do the rest.
type Builds struct {
	client kubernetes.Interface
	image  string
	store  store.Client

	mu       sync.Mutex
	running  map[function]chan struct{} // closed when the build has tidied up
	writing  map[function]*output       // until it is closed
	unused   map[store.Blob]time.Time   // since when; no more than the last collection has listed
	away     error
	awayTill time.Time
}

type function struct{ namespace, name string }

// New starts nothing, and sends nothing.
func New(o Options) *Builds {
	return &Builds{
		client: o.Client, image: o.Image, store: store.Client{URL: o.StoreURL, Key: o.Key},
		running: map[function]chan struct{}{}, writing: map[function]*output{},
	}
}

// Find returns the artifact that Build would, if it needs no work, and otherwise nil. An error means
// that the store could not say.
func (b *Builds) Find(ctx context.Context, r *build.Request) (artifact *build.Artifact, err error) {
	if name := r.Name(); name != "" {
		err = b.quickly(ctx, func(ctx context.Context) (err error) {
			artifact, err = b.record(ctx, r.Namespace, name)
			return err
		})
	}
	return artifact, err
}

// quickly is for requests that hold up a reconcile.
func (b *Builds) quickly(ctx context.Context, ask func(context.Context) error) error {
	b.mu.Lock()
	err, till := b.away, b.awayTill
	b.mu.Unlock()
	if time.Now().Before(till) {
		return err
	}
	limited, cancel := context.WithTimeout(ctx, glance)
	defer cancel()
	if err = ask(limited); err != nil && ctx.Err() == nil {
		b.mu.Lock()
		defer b.mu.Unlock()
		b.away, b.awayTill = err, time.Now().Add(respite)
	}
	return err
}

// record returns nil for an artifact that the store does not have, and keeps any other for a while.
func (b *Builds) record(ctx context.Context, namespace, name string) (artifact *build.Artifact, err error) {
	blob := store.Name(namespace, store.Records, name)
	b.mu.Lock()
	delete(b.unused, blob)
	b.mu.Unlock()
	text, err := b.read(ctx, blob, 2*builder.MaxResult)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	if json.Unmarshal(text, &artifact) != nil { // one that is damaged is built again
		return nil, nil
	}
	// While one store gives way to another, a build may write some of its blobs to each.
	if err := b.store.Has(ctx, store.Name(namespace, store.Artifacts, name)); errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return artifact, nil
}

func (b *Builds) read(ctx context.Context, blob store.Blob, limit int64) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, brief)
	defer cancel()
	return b.store.Link(blob).Read(ctx, limit)
}

// sleep reports whether ctx has lasted.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
