package podbuild

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rouse.dev/rouse/internal/build"
	"rouse.dev/rouse/internal/store"
)

// Collect removes the blobs that have been out of use, by namespace, since a collection at least
// build.Grace before now, and the Pods that no build waits for. With none of those it writes nothing.
func (b *Builds) Collect(ctx context.Context, inUse map[string]*build.InUse, now time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, build.Grace/2)
	defer cancel()
	return errors.Join(b.collectPods(ctx, now), b.collectBlobs(ctx, inUse, now))
}

func (b *Builds) collectPods(ctx context.Context, now time.Time) error {
	// Any version will do, which lets the API server answer from its cache.
	list, err := b.client.CoreV1().Pods("").List(ctx, metav1.ListOptions{LabelSelector: managedByLabel + "=" + managedBy + "," + buildLabel, ResourceVersion: "0"})
	if err != nil {
		return fmt.Errorf("listing the Pods of builds: %w", err)
	}
	for i := range list.Items {
		pod := &list.Items[i]
		f := function{pod.Namespace, pod.Labels[buildLabel]}
		b.mu.Lock()
		wanted := b.running[f] != nil || b.writing[f] != nil // a build that waits for its turn has only its output
		b.mu.Unlock()
		if !wanted && pod.DeletionTimestamp == nil && now.Sub(pod.CreationTimestamp.Time) > build.Grace {
			err = errors.Join(err, b.delete(ctx, pod))
		}
	}
	return err
}

// principal returns the blob whose fate another shares.
func principal(blob store.Blob) store.Blob {
	switch namespace, kind, name := blob.Split(); kind {
	case store.Artifacts:
		return store.Name(namespace, store.Records, name)
	case store.Claims:
		return store.Name(namespace, store.Sources, name)
	case store.Installs:
		return store.Name(namespace, store.Outputs, name)
	}
	return blob
}

func (b *Builds) collectBlobs(ctx context.Context, inUse map[string]*build.InUse, now time.Time) error {
	entries, err := b.store.List(ctx)
	if err != nil {
		return err
	}
	keep := map[store.Blob]bool{}
	for namespace, used := range inUse {
		for kind, names := range map[store.Kind][]string{store.Records: used.Artifacts, store.Sources: used.Sources, store.Outputs: used.Functions} {
			for _, name := range names {
				keep[store.Name(namespace, kind, name)] = true
			}
		}
	}
	for _, entry := range entries {
		grace := build.Grace
		if _, kind, _ := entry.Blob.Split(); kind == store.Builds {
			grace = 2 * maxLife
		}
		if now.Sub(entry.Written) < grace {
			keep[principal(entry.Blob)] = true
		}
	}
	b.mu.Lock()
	unused := map[store.Blob]time.Time{}
	for _, entry := range entries {
		if blob := principal(entry.Blob); !keep[blob] {
			if unused[blob] = b.unused[blob]; unused[blob].IsZero() {
				unused[blob] = now
			}
		}
	}
	b.unused = unused
	b.mu.Unlock()

	for _, entry := range entries {
		blob := principal(entry.Blob)
		b.mu.Lock()
		since, found := b.unused[blob]
		b.mu.Unlock()
		// Collections come Grace apart, give or take.
		if !found || now.Sub(since) < build.Grace*9/10 {
			continue
		}
		// A record goes before its archive, as it promises that.
		if err = b.store.Delete(ctx, blob); err == nil && blob != entry.Blob {
			err = b.store.Delete(ctx, entry.Blob)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
