package dashboard

import (
	"io"
	"log"
	"net/http"
	"net/http/httputil"
	"strings"

	"k8s.io/client-go/rest"

	"rouse.dev/rouse/internal/apistatus"
)

const (
	relayPrefix = "/kube"
	// maxBody is far above a split or a question about rights, which are all that a page sends.
	maxBody = 1 << 20
)

// routes are all that the pages ask. So a session reaches no Secret, and no program's own markup comes from this origin.
func routes() []string {
	const own, serving = "/apis/rouse.dev/v1/namespaces/{ns}", "/apis/serving.knative.dev/v1/namespaces/{ns}"
	all := []string{
		"POST /apis/authentication.k8s.io/v1/selfsubjectreviews",
		"POST /apis/authorization.k8s.io/v1/selfsubjectaccessreviews",
		"GET /apis/rouse.dev/v1/summaries",
		"GET " + own + "/summaries",
		"GET " + own + "/services/{name}/activity",
		"GET " + own + "/services/{name}/log",
		"GET " + own + "/builds/{name}/log",
		"GET " + own + "/deadletters",
		"GET " + own + "/deadletters/{id}",
		"DELETE " + own + "/deadletters/{id}",
		"POST " + own + "/deadletters/{id}/proxy",
		"GET " + serving + "/services/{name}",
		"PATCH " + serving + "/services/{name}",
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
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case options.Session != nil && !same(tokenOf(r), options.Session.Key):
			apistatus.Write(w, http.StatusUnauthorized, wrongKey)
		case strings.Contains(r.URL.EscapedPath(), "%"): // the API would split the path in other places
			apistatus.Write(w, http.StatusBadRequest, "a name holds only lower-case letters, digits, dots and dashes")
		default:
			mux.ServeHTTP(w, r)
		}
	}), nil
}
