package corekinds

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apiserver/pkg/endpoints/request"
	"k8s.io/apiserver/pkg/registry/rest"

	"rouse.dev/rouse/internal/pods"
)

// podLog is the subresource behind `kubectl logs`.
type podLog struct{ view *pods.View }

func (podLog) New() runtime.Object                               { return &corev1.Pod{} }
func (podLog) Destroy()                                          {}
func (podLog) ConnectMethods() []string                          { return []string{http.MethodGet} }
func (podLog) NewConnectOptions() (runtime.Object, bool, string) { return nil, false, "" }

func (p podLog) Connect(ctx context.Context, name string, _ runtime.Object, responder rest.Responder) (http.Handler, error) {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		options, err := logOptions(r.URL.Query())
		if err != nil {
			responder.Error(apierrors.NewBadRequest(err.Error()))
			return
		}
		log, err := p.view.Log(request.NamespaceValue(ctx), name, options)
		if err != nil {
			responder.Error(err)
			return
		}
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		err = log.Copy(r.Context(), w, func() { _ = http.NewResponseController(w).Flush() })
		if err != nil && r.Context().Err() == nil {
			panic(http.ErrAbortHandler) // a clean end would pass for the whole log
		}
	}), nil
}

func logOptions(query url.Values) (_ *corev1.PodLogOptions, err error) {
	refuse := func(name, wanted string) {
		err = errors.Join(err, fmt.Errorf("%s is %q; give %s", name, query.Get(name), wanted))
	}
	flag := func(name string) bool {
		on, parseErr := strconv.ParseBool(query.Get(name))
		if query.Has(name) && parseErr != nil {
			refuse(name, "true or false")
		}
		return on
	}
	number := func(name string, least int64) *int64 {
		if !query.Has(name) {
			return nil
		}
		n, parseErr := strconv.ParseInt(query.Get(name), 10, 64)
		if parseErr != nil || n < least {
			refuse(name, fmt.Sprintf("a whole number, %d or more", least))
		}
		return &n
	}
	options := &corev1.PodLogOptions{
		Container: query.Get("container"), Follow: flag("follow"), Previous: flag("previous"), Timestamps: flag("timestamps"),
		SinceSeconds: number("sinceSeconds", 1), TailLines: number("tailLines", 0), LimitBytes: number("limitBytes", 1),
	}
	if text := query.Get("sinceTime"); text != "" {
		since, parseErr := time.Parse(time.RFC3339, text)
		if parseErr != nil || options.SinceSeconds != nil {
			refuse("sinceTime", "a time such as 2030-01-31T12:00:00Z, and no sinceSeconds beside it")
		}
		options.SinceTime = &metav1.Time{Time: since}
	}
	return options, err
}
