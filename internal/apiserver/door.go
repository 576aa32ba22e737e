package apiserver

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apiserver/pkg/endpoints/request"
	genericapiserver "k8s.io/apiserver/pkg/server"

	functions "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/apistatus"
)

// door stands between authorisation and the API. It holds early clients, keeps users to their share,
// hands out the raw handlers' paths, explains why Pods take no writes, is lenient with Kubeless's
// kinds, and ends long-running requests when the server stops or their user loses the right.
type door struct {
	handlers map[string]http.Handler
	running  context.Context
	// open is closed when the start is complete. A client let in sooner could be told that a
	// kind, and so its object, does not exist.
	open   chan struct{}
	shares shares
}

func (d *door) install(cfg *genericapiserver.Config) {
	cfg.LongRunningFunc = d.longRunning
	cfg.BuildHandlerChainFunc = func(api http.Handler, cfg *genericapiserver.Config) http.Handler {
		return keepShown(genericapiserver.DefaultBuildHandlerChain(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			d.serve(w, r, api, cfg)
		}), cfg))
	}
}

func (d *door) serve(w http.ResponseWriter, r *http.Request, api http.Handler, cfg *genericapiserver.Config) {
	caller, _ := request.UserFrom(r.Context())
	if caller.GetName() != ControllerUser {
		select {
		case <-d.open:
		case <-r.Context().Done():
			return
		}
	}
	info, _ := request.RequestInfoFrom(r.Context())
	long := d.longRunning(r, info)
	release := d.shares.take(caller, long)
	if release == nil {
		w.Header().Set("Retry-After", "1")
		apistatus.Write(w, http.StatusTooManyRequests, "this user has too many requests under way; try again when some have ended")
		return
	}
	defer release()
	if refusal := podRefusal(info); refusal != "" {
		apistatus.Write(w, http.StatusMethodNotAllowed, refusal)
		return
	}
	// Kubeless's kinds had no schema, and manifests from its own docs have fields that do not exist.
	if query := r.URL.Query(); info.APIGroup == functions.GroupName && query.Get("fieldValidation") == metav1.FieldValidationStrict {
		query.Set("fieldValidation", metav1.FieldValidationWarn)
		r.URL.RawQuery = query.Encode()
	}
	if long {
		ctx, done := whileEntitled(r, cfg)
		defer done()
		defer context.AfterFunc(d.running, done)()
		r = r.WithContext(ctx)
	}
	if raw := d.handler(r.URL.Path); raw != nil {
		if !plainPath(r.URL, info) {
			apistatus.Write(w, http.StatusBadRequest, "the path must name a resource, with no empty part, no . or .. and no escaped slash")
			return
		}
		api = raw
	}
	api.ServeHTTP(w, r)
}

// plainPath reports whether a raw handler will take a path for what was authorised. That was done
// on the decoded path, where a router splits the escaped one.
func plainPath(u *url.URL, info *request.RequestInfo) bool {
	const judged = 8 // apis/GROUP/VERSION/namespaces/NAMESPACE/RESOURCE/NAME/SUBRESOURCE
	parts := strings.SplitN(strings.Trim(u.EscapedPath(), "/"), "/", judged+1)
	return info.IsResourceRequest && !slices.ContainsFunc(parts[:min(len(parts), judged)], func(escaped string) bool {
		part, _ := url.PathUnescape(escaped)
		return part == "" || part == "." || part == ".." || strings.Contains(part, "/")
	})
}

func (d *door) longRunning(r *http.Request, info *request.RequestInfo) bool {
	return info.Verb == "watch" || aboutPods(info) && info.Subresource == "log" || d.handler(r.URL.Path) != nil
}

// handler returns the raw handler with the longest prefix of path, or nil.
func (d *door) handler(path string) (found http.Handler) {
	longest := 0
	for prefix, h := range d.handlers {
		if len(prefix) > longest && strings.HasPrefix(path, prefix) {
			found, longest = h, len(prefix)
		}
	}
	return found
}
