package podbuild

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"sync"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/build"
	"rouse.dev/rouse/internal/store"
)

// HasSource reports whether a source has been stored, and keeps it for a while.
func (b *Builds) HasSource(namespace, checksum string) bool {
	ctx, cancel := context.WithTimeout(context.Background(), brief)
	defer cancel()
	// The claim is in the store, since it is the leader that collects.
	return build.IsChecksum(checksum) && b.store.Has(ctx, store.Name(namespace, store.Sources, checksum)) == nil &&
		b.store.Link(store.Name(namespace, store.Claims, checksum)).Put(ctx, nil) == nil
}

// PutSource stores a source whose checksum is want. A failure of the store is a build.PlaceError.
func (b *Builds) PutSource(namespace, want string, content io.Reader) (checksum string, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), build.MaxTime)
	defer cancel()
	return want, b.putSource(ctx, namespace, want, content)
}

func (b *Builds) putSource(ctx context.Context, namespace, want string, content io.Reader) error {
	blob := store.Name(namespace, store.Sources, want)
	if !build.IsChecksum(want) || !blob.Valid() {
		return fmt.Errorf("%.80q in %.80q cannot name a source: give a namespace, and sha256: with 64 hex digits", want, namespace)
	}
	checked := &checker{content: content, want: want, hash: sha256.New()}
	err := b.store.Link(blob).Put(ctx, checked)
	if fault := checked.stop(); fault != nil {
		return fault
	} else if err != nil {
		return build.PlaceError{Err: err}
	}
	return nil
}

// A checker fails in place of the end of a wrong source, so that the store drops the upload.
type checker struct {
	// mu is for the transport, which may still be reading when its request has failed.
	mu      sync.Mutex
	content io.Reader
	want    string
	hash    hash.Hash
	size    int64
	fault   error
}

func (c *checker) Read(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.content == nil {
		return 0, io.ErrClosedPipe
	}
	n, err := c.content.Read(p)
	c.hash.Write(p[:n])
	switch c.size += int64(n); {
	case c.size > functions.MaxSource:
		c.fault = build.ErrTooLarge
	case !errors.Is(err, io.EOF):
		c.fault = err
	default:
		if got := fmt.Sprintf("sha256:%x", c.hash.Sum(nil)); got != c.want {
			c.fault = build.ChecksumError{Got: got, Want: c.want}
		}
	}
	if c.fault != nil {
		return 0, c.fault
	}
	return n, err
}

// stop ends the reading, and returns what was wrong with the content.
func (c *checker) stop() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.content = nil
	return c.fault
}
