package replica

import (
	"context"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"time"

	"rouse.dev/rouse/internal/access"
	"rouse.dev/rouse/internal/telemetry"
)

// callerPatience is how long a call by a bare name, or to a service with a list of callers, waits for the news of its Pod.
const callerPatience = 5 * time.Second

// clients has a stopping gateway end each connection with a response. To close one that is idle could
// meet the client's next request.
func (r *replica) clients(serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		if r.stopping.Load() {
			w.Header().Set("Connection", "close")
		}
		serve(w, req)
	}
}

func (r *replica) servePublic(w http.ResponseWriter, req *http.Request) {
	if token, ok := strings.CutPrefix(req.URL.Path, "/.well-known/acme-challenge/"); ok {
		host, _, _ := strings.Cut(strings.ToLower(req.Host), ":")
		if answer := r.state.challenge(host + "/" + token); answer != "" {
			w.Header().Set("Content-Type", "text/plain")
			_, _ = io.WriteString(w, answer)
			return
		}
	}
	r.gateway.ServeHTTP(w, req)
}

// identify waits for the news of a Pod, which may make its first call before the controller knows its address.
func (r *replica) identify(req *http.Request) (caller access.Caller) {
	if from, err := netip.ParseAddrPort(req.RemoteAddr); err == nil {
		ctx, cancel := context.WithTimeout(req.Context(), callerPatience)
		defer cancel()
		r.state.await(ctx, func() bool {
			pod := r.state.callers[from.Addr().Unmap().String()]
			caller = access.Caller{Namespace: pod.Namespace, Name: pod.Account}
			return caller.Namespace != ""
		})
	}
	return caller
}

func (r *replica) admin() http.Handler {
	metrics, mux := telemetry.New(), http.NewServeMux()
	metrics.AddGateway(r.gateway, r.state.observer.DroppedLines)
	mux.Handle("GET /metrics", metrics.Handler())
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		switch {
		case r.stopping.Load():
			http.Error(w, "stopping", http.StatusServiceUnavailable)
		case !r.state.isWhole():
			http.Error(w, "the controller has not answered yet", http.StatusServiceUnavailable)
		default:
			_, _ = io.WriteString(w, "ok\n")
		}
	})
	return mux
}
