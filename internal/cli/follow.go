package cli

import (
	"cmp"
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/gentype"
	watchtools "k8s.io/client-go/tools/watch"
)

type object interface {
	runtime.Object
	metav1.Object
}

// A follower passes done each state of the named object, until done returns true or an error.
// Unlike an informer, it fails when the server goes away.
type follower[T object] func(ctx context.Context, name string, done func(obj T, exists bool) (bool, error)) error

func following[T object, L runtime.Object](api *gentype.ClientWithList[T, L]) follower[T] {
	return followingAs[T](api)
}

type listWatcher[L runtime.Object] interface {
	List(context.Context, metav1.ListOptions) (L, error)
	Watch(context.Context, metav1.ListOptions) (watch.Interface, error)
}

// followingAs is for a client whose type does not tell that of its objects.
func followingAs[T object, L runtime.Object](api listWatcher[L]) follower[T] {
	return func(ctx context.Context, name string, done func(T, bool) (bool, error)) error {
		return wait.PollUntilContextCancel(ctx, 200*time.Millisecond, true, func(ctx context.Context) (bool, error) {
			opts := metav1.ListOptions{FieldSelector: "metadata.name=" + name}
			list, err := api.List(ctx, opts)
			if err != nil {
				return false, err
			}
			items, err := meta.ExtractList(list)
			if err != nil {
				return false, err
			}
			if len(items) == 0 {
				var none T
				return done(none, false)
			}
			if ok, err := done(items[0].(T), true); ok || err != nil {
				return ok, err
			}
			if opts.ResourceVersion, err = meta.NewAccessor().ResourceVersion(list); err != nil {
				return false, err
			}
			watcher, err := api.Watch(ctx, opts)
			if err != nil {
				return false, err
			}
			_, err = watchtools.UntilWithoutRetry(ctx, watcher, func(event watch.Event) (bool, error) {
				if obj, ok := event.Object.(T); ok && event.Type != watch.Deleted && event.Type != watch.Error {
					return done(obj, true)
				}
				return false, watchtools.ErrWatchClosed // the next list tells a deletion from a broken watch
			})
			if errors.Is(err, watchtools.ErrWatchClosed) {
				return false, nil
			}
			return err == nil, cmp.Or(ctx.Err(), err)
		})
	}
}
