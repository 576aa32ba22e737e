package corekinds

import (
	"context"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"
	"k8s.io/apiserver/pkg/storage"

	"rouse.dev/rouse/internal/pods"
)

// bookmarkInterval is how often a watcher whose Pods are quiet is told of the present version, from
// which it can resume.
const bookmarkInterval = time.Minute

// podView offers get, list and watch alone, so that discovery keeps cleaners and collectors away. A
// list is never split into pages.
type podView struct {
	rest.TableConvertor
	view *pods.View
}

func (podView) New() runtime.Object     { return &corev1.Pod{} }
func (podView) NewList() runtime.Object { return &corev1.PodList{} }
func (podView) Destroy()                {}
func (podView) NamespaceScoped() bool   { return true }
func (podView) GetSingularName() string { return "pod" }
func (podView) ShortNames() []string    { return podKind.shortNames }
func (podView) Categories() []string    { return podKind.categories }

func (p podView) Get(ctx context.Context, name string, _ *metav1.GetOptions) (runtime.Object, error) {
	if pod := p.view.Get(request.NamespaceValue(ctx), name); pod != nil {
		return pod, nil
	}
	return nil, apierrors.NewNotFound(corev1.Resource(podKind.plural), name)
}

func (p podView) List(ctx context.Context, options *internalversion.ListOptions) (runtime.Object, error) {
	wanted, err := p.wantedVersion(options)
	if err != nil {
		return nil, err
	}
	items, version := p.view.List(selection(ctx, options))
	if options.ResourceVersionMatch == metav1.ResourceVersionMatchExact && wanted != version {
		return nil, expired(wanted)
	}
	return &corev1.PodList{ListMeta: metav1.ListMeta{ResourceVersion: pods.FormatVersion(version)}, Items: items}, nil
}

// wantedVersion is 0 where any will do.
func (p podView) wantedVersion(options *internalversion.ListOptions) (uint64, error) {
	if options.ResourceVersion == "" {
		return 0, nil
	}
	wanted, err := strconv.ParseUint(options.ResourceVersion, 10, 64)
	if err != nil {
		return 0, apierrors.NewBadRequest(fmt.Sprintf("%q is not a resourceVersion: give one from a list of pods", options.ResourceVersion))
	}
	if present := p.view.Version(); wanted > present {
		return 0, storage.NewTooLargeResourceVersionError(wanted, present, 1)
	}
	return wanted, nil
}

func expired(version uint64) *apierrors.StatusError {
	return apierrors.NewResourceExpired(fmt.Sprintf("too old resource version: %d; list the pods again", version))
}

func selection(ctx context.Context, options *internalversion.ListOptions) pods.Selection {
	return pods.Selection{Namespace: request.NamespaceValue(ctx), Match: func(pod *corev1.Pod) bool {
		return (options.LabelSelector == nil || options.LabelSelector.Matches(labels.Set(pod.Labels))) &&
			(options.FieldSelector == nil || options.FieldSelector.Matches(podKind.fields(pod)))
	}}
}

func (p podView) Watch(ctx context.Context, options *internalversion.ListOptions) (watch.Interface, error) {
	version, err := p.wantedVersion(options)
	if err != nil {
		return nil, err
	}
	selected := selection(ctx, options)
	var initial []watch.Event
	switch asked := options.SendInitialEvents; {
	case asked != nil && *asked, asked == nil && version == 0:
		var items []corev1.Pod
		items, version = p.view.List(selected)
		for i := range items {
			initial = append(initial, watch.Event{Type: watch.Added, Object: &items[i]})
		}
		if asked != nil && options.AllowWatchBookmarks {
			initial = append(initial, bookmark(version, map[string]string{metav1.InitialEventsAnnotationKey: "true"}))
		}
	case version == 0:
		version = p.view.Version()
	}
	ctx, stop := context.WithCancel(ctx)
	w := &podWatch{events: make(chan watch.Event), stop: stop}
	go func() { // ends with the request, or at Stop
		defer close(w.events)
		if w.send(ctx, initial...) {
			w.follow(ctx, p.view, selected, version, options.AllowWatchBookmarks)
		}
	}()
	return w, nil
}

func bookmark(version uint64, annotations map[string]string) watch.Event {
	meta := metav1.ObjectMeta{ResourceVersion: pods.FormatVersion(version), Annotations: annotations}
	return watch.Event{Type: watch.Bookmark, Object: &corev1.Pod{ObjectMeta: meta}}
}

// A podWatch reads the view's history at its client's pace.
type podWatch struct {
	events chan watch.Event
	stop   context.CancelFunc
}

func (w *podWatch) ResultChan() <-chan watch.Event { return w.events }
func (w *podWatch) Stop()                          { w.stop() }

func (w *podWatch) follow(ctx context.Context, view *pods.View, selected pods.Selection, version uint64, bookmarks bool) {
	var remind <-chan time.Time
	if bookmarks {
		remind = time.Tick(bookmarkInterval)
	}
	for ctx.Err() == nil {
		events, next, more, err := view.Changes(selected, version)
		if err != nil {
			w.send(ctx, watch.Event{Type: watch.Error, Object: &expired(version).ErrStatus})
			return
		}
		version = next
		w.send(ctx, events...)
		select {
		case <-more:
		case <-remind:
			w.send(ctx, bookmark(version, nil))
		case <-ctx.Done():
		}
	}
}

// send reports whether the watch is still live.
func (w *podWatch) send(ctx context.Context, events ...watch.Event) bool {
	for _, event := range events {
		select {
		case w.events <- event:
		case <-ctx.Done():
		}
		if ctx.Err() != nil {
			return false
		}
	}
	return true
}
