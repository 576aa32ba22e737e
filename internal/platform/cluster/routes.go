package cluster

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rouse.dev/rouse/internal/apistatus"
	"rouse.dev/rouse/internal/build/language"
	"rouse.dev/rouse/internal/function/routes"
	"rouse.dev/rouse/internal/link"
	"rouse.dev/rouse/internal/webhook"
	"rouse.dev/rouse/internal/workload"
)

const (
	ownPath = "/apis/rouse.dev/v1"
	// replicaHeader proves that another replica has checked a request. The API server removes a client's headers of this form.
	replicaHeader = "X-Remote-Extra-Rouse-Replica"
)

// resources names no verb that would have clients list or watch, as these are routes and not objects.
var resources = metav1.APIResourceList{
	TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "APIResourceList"}, GroupVersion: "rouse.dev/v1",
	APIResources: []metav1.APIResource{{Name: "sources", SingularName: "source", Namespaced: true, Kind: "Source", Verbs: metav1.Verbs{"get", "update"}}},
}

// aggregated serves Rouse's own routes to the API server, so that the command line finds them where it does on one machine.
func (r *replica) aggregated(sources workload.Sources) http.HandlerFunc {
	mac := hmac.New(sha256.New, r.facts.instances)
	mac.Write([]byte("replica"))
	proof := hex.EncodeToString(mac.Sum(nil))
	return func(w http.ResponseWriter, req *http.Request) {
		relayed := hmac.Equal([]byte(req.Header.Get(replicaHeader)), []byte(proof))
		switch {
		case !relayed && !webhook.FromAPIServer(req, sources):
			apistatus.Write(w, http.StatusUnauthorized, "these routes are served through the cluster's API server alone")
		case req.URL.Path == ownPath:
			w.Header().Set("Content-Type", "application/json")
			_ = json.NewEncoder(w).Encode(resources)
		case isClosed(r.leading):
			maps.DeleteFunc(req.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "X-Remote-") })
			r.routes.ServeHTTP(w, req)
		case relayed:
			unavailable("leading controller")(w, req, nil)
		default:
			req.Header.Set(replicaHeader, proof)
			relay(w, req, "leading controller", r.otherLeader(), apiPort, &http.Transport{TLSClientConfig: r.keeper.ClientTLS()})
		}
	}
}

func (r *replica) ownRoutes(logs http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle(ownPath+"/namespaces/{namespace}/services/{name}/log", logs)
	routes.Routes{
		Runtimes: func() language.Table { return r.settings.Current().Runtimes },
		Store:    r.builds,
		Pools:    r.pools,
		Gateway: func(string) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				var address string
				if gateways := r.hub.Gateways(); len(gateways) > 0 {
					address = gateways[rand.IntN(len(gateways))]
				}
				relay(w, req, "gateway", address, link.LocalPort, &http.Transport{})
			})
		},
	}.Register(mux)
	return mux
}

// relay passes one request on, over TLS if the transport has a configuration for it. The address may be empty.
func relay(w http.ResponseWriter, req *http.Request, what, address string, port int, via *http.Transport) {
	if address == "" {
		unavailable(what)(w, req, nil)
		return
	}
	scheme := "http"
	if via.TLSClientConfig != nil {
		scheme = "https"
	}
	via.DisableKeepAlives, via.DisableCompression, via.DialContext = true, true, (&net.Dialer{Timeout: link.Silence}).DialContext
	(&httputil.ReverseProxy{Transport: via, FlushInterval: -1, ErrorHandler: unavailable(what), Rewrite: func(p *httputil.ProxyRequest) {
		p.Out.URL.Scheme, p.Out.URL.Host, p.Out.URL.RawQuery = scheme, net.JoinHostPort(address, strconv.Itoa(port)), p.In.URL.RawQuery
	}}).ServeHTTP(w, req)
}

func unavailable(what string) func(http.ResponseWriter, *http.Request, error) {
	return func(w http.ResponseWriter, _ *http.Request, _ error) {
		apistatus.Write(w, http.StatusServiceUnavailable, "no "+what+" answers: try again in a moment, and see `kubectl -n knative-serving get pods`")
	}
}
