package cluster

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"rouse.dev/rouse/internal/admission"
	"rouse.dev/rouse/internal/link"
	"rouse.dev/rouse/internal/sidecar"
	"rouse.dev/rouse/internal/webhook"
	"rouse.dev/rouse/internal/workload"
)

const (
	// apiPort is what the API server calls.
	apiPort = 9443
	// metricsPort is not the one that instances must reach, as metrics name every namespace's services.
	metricsPort = 9090
	// lastCalls is how long those calls get at a stop. Streams of logs would never end.
	lastCalls = 2 * time.Second
)

// listen serves in the background. It takes nil for no TLS.
func listen(tasks *sync.WaitGroup, port int, secure *tls.Config, handler http.Handler) (*http.Server, error) {
	listener, err := net.Listen("tcp", ":"+strconv.Itoa(port))
	if err != nil {
		return nil, err
	}
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	// Anyone in the cluster could fill the log with failed handshakes.
	server := &http.Server{Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, ErrorLog: log.New(io.Discard, "", 0)}
	tasks.Go(func() { _ = server.Serve(listener) }) // which tries again after a passing error
	return server, nil
}

func (r *replica) serveAdmin(tasks *sync.WaitGroup) (*http.Server, error) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !isClosed(r.loaded) || !r.keeper.Ready() {
			http.Error(w, "starting", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	mux.Handle("POST "+sidecar.NoticePath, r.atLeader("http", link.AdminPort, func(w http.ResponseWriter, req *http.Request) { r.backend.ServeHTTP(w, req) }))
	return listen(tasks, link.AdminPort, nil, mux)
}

// atLeader redirects, unless this replica leads.
func (r *replica) atLeader(scheme string, port int, serve http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		if isClosed(r.leading) {
			serve(w, req)
		} else if leader := r.otherLeader(); leader != "" {
			http.Redirect(w, req, scheme+"://"+net.JoinHostPort(leader, strconv.Itoa(port))+req.URL.RequestURI(), http.StatusTemporaryRedirect)
		} else {
			http.Error(w, "no controller leads yet", http.StatusServiceUnavailable)
		}
	}
}

func (r *replica) otherLeader() string {
	if !isClosed(r.loaded) {
		return ""
	}
	return r.leader.other()
}

// serve must come after assemble.
func (r *replica) serve(tasks *sync.WaitGroup, sources workload.Sources) (stop func(), err error) {
	gateways, err := listen(tasks, link.LinkPort, r.identity, r.atLeader("https", link.LinkPort, r.hub.ServeHTTP))
	if err != nil {
		return nil, err
	}
	mux := http.NewServeMux()
	webhook.Admission(mux, admission.NewPlugin(r.settings.Current))
	mux.Handle("/apis/", r.aggregated(sources))
	api, err := listen(tasks, apiPort, r.keeper.ServerTLS(), mux)
	if err != nil {
		_ = gateways.Close()
		return nil, err
	}
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), lastCalls)
		defer cancel()
		_, _, _ = gateways.Close(), api.Shutdown(ctx), api.Close()
	}, nil
}
