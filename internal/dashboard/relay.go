package dashboard

import (
	"bytes"
	"encoding/json"
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"strings"

	"k8s.io/client-go/rest"

	"rouse.dev/rouse/internal/apistatus"
)

const (
	relayPrefix  = "/kube"
	own, serving = "/apis/rouse.dev/v1/namespaces/{ns}", "/apis/serving.knative.dev/v1/namespaces/{ns}"
	// maxBody is far above a split or a question about rights, which are all that a page sends.
	maxBody = 1 << 20
)

// routes are all that the pages ask, but for a split. So a session reaches no Secret, and no program's own markup comes from this origin.
func routes() []string {
	all := []string{
		"POST /apis/authentication.k8s.io/v1/selfsubjectreviews",
		"POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
		"GET /apis/rouse.dev/v1/summaries",
		"GET /apis/rouse.dev/v1/deliveries",
		"GET " + own + "/summaries",
		"GET " + own + "/deliveries",
		"GET " + own + "/services/{name}/activity",
		"GET " + own + "/services/{name}/log",
		"GET " + own + "/builds/{name}/log",
		"GET " + own + "/deadletters",
		"GET " + own + "/deadletters/{id}",
		"DELETE " + own + "/deadletters/{id}",
		"POST " + own + "/deadletters/{id}/proxy",
		"GET " + serving + "/services/{name}",
		"GET " + serving + "/revisions",
		"GET /apis/kubeless.io/v1beta1/namespaces/{ns}/functions/{name}",
		"GET /api/v1/namespaces/{ns}/events",
	}
	for group, kinds := range map[string]string{
		"kubeless.io/v1beta1":     "httptriggers cronjobtriggers kafkatriggers natstriggers kinesistriggers",
		"eventing.knative.dev/v1": "triggers",
		"sources.knative.dev/v1":  "pingsources",
	} {
		for kind := range strings.FieldsSeq(kinds) {
			all = append(all, "GET /apis/"+group+"/"+kind, "GET /apis/"+group+"/namespaces/{ns}/"+kind)
		}
	}
	return all
}

func newRelay(options Options) (http.Handler, error) {
	server, _, err := rest.DefaultServerUrlFor(options.API)
	if err != nil {
		return nil, err
	}
	transport, err := rest.TransportFor(options.API)
	if err != nil {
		return nil, err
	}
	proxy := &httputil.ReverseProxy{
		Transport: transport, FlushInterval: -1, ErrorLog: log.New(io.Discard, "", 0),
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.Header = http.Header{"Accept": {"application/json, */*"}, "Content-Type": r.In.Header["Content-Type"], "User-Agent": {"rouse-dashboard"}}
			if r.SetURL(server); options.Session == nil {
				r.Out.Header.Set("Authorization", "Bearer "+tokenOf(r.In))
				r.SetXForwarded() // for the audit log
			}
		},
		ModifyResponse: func(res *http.Response) error {
			res.Header = http.Header{"Content-Type": res.Header["Content-Type"]}
			return nil
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, err error) {
			apistatus.Write(w, http.StatusBadGateway, "cannot reach the API at "+options.API.Host+": "+err.Error())
		},
	}
	mux := http.NewServeMux()
	for _, route := range routes() {
		mux.Handle(route, http.MaxBytesHandler(proxy, maxBody))
	}
	mux.Handle("PATCH "+serving+"/services/{name}", http.MaxBytesHandler(onlySplit(proxy), maxBody))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case !options.Session.admits(r):
			apistatus.Write(w, http.StatusUnauthorized, wrongKey)
		case strings.Contains(r.URL.EscapedPath(), "%"): // the API would split the path in other places
			apistatus.Write(w, http.StatusBadRequest, "a name holds only lower-case letters, digits, dots and dashes")
		default:
			mux.ServeHTTP(w, r)
		}
	}), nil
}

// onlySplit refuses any other patch, with which a session could run code that prints a Secret.
func onlySplit(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var patch struct {
			Metadata struct {
				ResourceVersion string `json:"resourceVersion"`
			} `json:"metadata"`
			Spec struct {
				Traffic []json.RawMessage `json:"traffic"`
			} `json:"spec"`
		}
		decoder := json.NewDecoder(r.Body)
		decoder.DisallowUnknownFields()
		if decoder.Decode(&patch) != nil || len(patch.Spec.Traffic) == 0 {
			apistatus.Write(w, http.StatusBadRequest, "the dashboard changes only spec.traffic")
			return
		}
		body, _ := json.Marshal(patch)
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		r.Header.Set("Content-Type", "application/merge-patch+json")
		next.ServeHTTP(w, r)
	})
}
