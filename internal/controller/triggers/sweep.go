package triggers

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/backlog"
	"rouse.dev/rouse/internal/delivery"
)

// A sweep follows each deletion, after a pause that makes one of many. The hourly one finds what a source
// has written in its last moments.
const sweepPause, sweepRetry, sweepPace = 500 * time.Millisecond, 10 * time.Second, time.Hour

// A sweeper removes the queues, readers, results, checkpoints and dead letters whose object or namespace is gone.
type sweeper struct {
	*Controllers
	wanted chan struct{}
}

func newSweeper(c *Controllers) *sweeper { return &sweeper{c, make(chan struct{}, 1)} }

func (s *sweeper) setup(mgr manager.Manager) error {
	return mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		namespaces, err := mgr.GetCache().GetInformer(ctx, &corev1.Namespace{})
		if err == nil {
			_, err = namespaces.AddEventHandler(toolscache.ResourceEventHandlerFuncs{DeleteFunc: func(any) { s.soon() }})
		}
		if err != nil && ctx.Err() == nil {
			return err
		}
		select {
		case <-s.open:
			s.run(ctx)
		case <-ctx.Done():
		}
		return nil
	}))
}

func (s *sweeper) soon() {
	select {
	case s.wanted <- struct{}{}:
	default:
	}
}

func (s *sweeper) run(ctx context.Context) {
	for failures := 0; ctx.Err() == nil; delivery.Sleep(ctx, sweepPause) {
		next := sweepPace
		if err := s.sweep(ctx); err == nil {
			failures = 0
		} else if failures, next = failures+1, sweepRetry; failures%360 == 6 { // after a minute, and then hourly
			slog.Warn("cannot look for stored events that nothing owns, and will go on trying", "error", err)
		}
		select {
		case <-s.wanted:
		case <-time.After(next):
		case <-ctx.Done():
		}
	}
}

func (s *sweeper) sweep(ctx context.Context) error {
	if !s.Used() {
		return nil
	}
	held, err := s.Store.Holdings(ctx)
	// A new leader's cache may lack what the old one knew, so the API has the last word.
	for _, from := range []client.Reader{s.client, s.live} {
		if err == nil && len(held) > 0 {
			held, err = s.orphans(ctx, from, held)
		}
	}
	if err != nil {
		return err
	}
	for _, h := range held {
		err = errors.Join(err, s.Store.Drop(ctx, h))
	}
	return err
}

func (s *sweeper) orphans(ctx context.Context, from client.Reader, held []backlog.Holding) ([]backlog.Holding, error) {
	owners := map[string]client.Object{}
	for _, kind := range append(Kinds(), &servingv1.Route{}, &corev1.Namespace{}) {
		gvk, err := s.client.GroupVersionKindFor(kind)
		if err != nil {
			return nil, err
		}
		list, err := s.client.Scheme().New(gvk.GroupVersion().WithKind(gvk.Kind + "List"))
		if err == nil {
			err = from.List(ctx, list.(client.ObjectList), client.UnsafeDisableDeepCopy)
		}
		if err != nil {
			return nil, err
		}
		_ = meta.EachListItem(list, func(item runtime.Object) error {
			obj := item.(client.Object)
			owners[string(obj.GetUID())] = obj
			return nil
		})
	}
	return slices.DeleteFunc(held, func(h backlog.Holding) bool {
		if route, ok := owners[h.Owner].(*servingv1.Route); ok && h.Waiting > 0 {
			s.async.hasCalls(route)
		}
		return owners[h.Owner] != nil
	}), nil
}
