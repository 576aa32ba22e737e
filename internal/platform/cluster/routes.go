package cluster

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"maps"
	"math/rand/v2"
	"net"
	"net/http"
	"net/http/httputil"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rouse.dev/rouse/internal/activity"
	"rouse.dev/rouse/internal/apistatus"
	"rouse.dev/rouse/internal/build/language"
	"rouse.dev/rouse/internal/deadletter"
	"rouse.dev/rouse/internal/function/routes"
	"rouse.dev/rouse/internal/link"
	"rouse.dev/rouse/internal/trigger/kafka"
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
		case isClosed(r.leading) || relayed && r.awaitLeading(req.Context()):
			maps.DeleteFunc(req.Header, func(name string, _ []string) bool { return strings.HasPrefix(name, "X-Remote-") })
			r.routes.ServeHTTP(w, req)
		case relayed:
			unavailable("leading controller")(w, req, nil)
		default:
			req.Header.Set(replicaHeader, proof)
			relay(w, req, "leading controller", &http.Transport{TLSClientConfig: r.keeper.ClientTLS(), DialContext: r.dialLeader})
		}
	}
}

// awaitLeading is for a replica that has the lease, and is still taking over.
func (r *replica) awaitLeading(ctx context.Context) bool {
	select {
	case <-r.leading:
	case <-time.After(leaseDuration):
	case <-ctx.Done():
	}
	return isClosed(r.leading)
}

// dialLeader waits out a change of leader, who may turn out to be this replica.
func (r *replica) dialLeader(ctx context.Context, network, _ string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*leaseDuration)
	defer cancel()
	for {
		leader := r.otherLeader()
		if isClosed(r.leading) {
			leader = r.Address
		}
		if leader != "" {
			if conn, err := (&net.Dialer{Timeout: time.Second}).DialContext(ctx, network, net.JoinHostPort(leader, strconv.Itoa(apiPort))); err == nil {
				return conn, nil
			}
		}
		select {
		case <-time.After(leaderMemory):
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

func (r *replica) ownRoutes(logs http.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.Handle(ownPath+"/namespaces/{namespace}/services/{name}/log", logs)
	mux.Handle(kafka.TopicsPath, kafka.Handler())
	mux.Handle(kafka.TopicsPath+"/", kafka.Handler())
	routes.Routes{
		Runtimes: func() language.Table { return r.settings.Current().Runtimes },
		Store:    r.builds,
		Pools:    r.pools,
		Gateway: func(string) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				relay(w, req, "gateway", &http.Transport{TLSClientConfig: r.identity.Clone(), DialContext: r.dialGateway})
			})
		},
	}.Register(mux)
	activity.Routes{Cache: r.cache, Pools: r.pools, Engine: r.triggers.Engine}.Register(mux)
	deadletter.Routes{Store: r.storage, Locate: r.triggers.LettersOf, Engine: r.triggers.Engine}.Register(mux)
	return mux
}

func (r *replica) dialGateway(ctx context.Context, network, _ string) (net.Conn, error) {
	gateways := r.hub.Gateways()
	if len(gateways) == 0 {
		return nil, errors.New("no gateway is ready")
	}
	return (&net.Dialer{Timeout: link.Silence}).DialContext(ctx, network, net.JoinHostPort(gateways[rand.IntN(len(gateways))], strconv.Itoa(link.DeliveryPort)))
}

// relay passes one request on to wherever a transport dials, as HTTP/1.1 over TLS.
func relay(w http.ResponseWriter, req *http.Request, what string, via *http.Transport) {
	via.DisableKeepAlives, via.DisableCompression, via.Protocols = true, true, new(http.Protocols)
	via.Protocols.SetHTTP1(true)
	(&httputil.ReverseProxy{Transport: via, FlushInterval: -1, ErrorHandler: unavailable(what), Rewrite: func(p *httputil.ProxyRequest) {
		p.Out.URL.Scheme, p.Out.URL.Host, p.Out.URL.RawQuery = "https", "dialed", p.In.URL.RawQuery
	}}).ServeHTTP(w, req)
}

func unavailable(what string) func(http.ResponseWriter, *http.Request, error) {
	return func(w http.ResponseWriter, _ *http.Request, _ error) {
		apistatus.Write(w, http.StatusServiceUnavailable, "no "+what+" answers: try again in a moment, and see `kubectl -n knative-serving get pods`")
	}
}
