package kube

import (
	"context"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"rouse.dev/rouse/internal/backend"
)

const (
	// The seconds between SIGTERM and SIGKILL for a program that has never served, and for one that is stuck.
	shortGrace, stuckGrace = 10, 2
	// drainPatience bounds the wait for the notice of a sidecar, whose node may be gone.
	drainPatience = 10 * time.Minute
)

// remove deletes a Pod, whose sidecar then drains it. A stuck program would not end at SIGTERM, so it
// is given next to no time once that is done.
func (b *Backend) remove(l *life, stuck bool) {
	defer func() {
		b.mu.Lock()
		defer b.mu.Unlock()
		delete(b.lives, l.name)
	}()
	l.mu.Lock()
	mayServe := l.mayServe
	l.mu.Unlock()
	if !mayServe {
		b.delete(l.name, new(int64(shortGrace)))
		return
	}
	b.delete(l.name, nil)
	for timeUp := time.After(drainPatience); stuck; {
		l.mu.Lock()
		gone, drained := l.gone, l.notice != nil && l.notice.Drained
		l.mu.Unlock()
		if drained {
			b.delete(l.name, new(int64(stuckGrace)))
		}
		if gone || drained {
			return
		}
		select {
		case <-l.changed:
		case <-timeUp:
			return
		}
	}
}

// delete takes nil for the Pod's own grace.
func (b *Backend) delete(name types.NamespacedName, grace *int64) {
	for failures := 1; ; failures++ {
		err := call(context.Background(), func(ctx context.Context) error {
			return b.Client.CoreV1().Pods(name.Namespace).Delete(ctx, name.Name, metav1.DeleteOptions{GracePeriodSeconds: grace})
		})
		if err == nil || apierrors.IsNotFound(err) {
			return
		}
		if failures == 10 {
			slog.Warn("cannot delete a Pod, and will go on trying", "pod", name, "error", err)
		}
		time.Sleep(backend.Backoff(failures, maxBackoff))
	}
}
