// Package gateway takes clients' requests, picks a revision by host and split, and proxies to one
// of its instances. It touches no API and no disk.
package gateway

import (
	"errors"
	"log/slog"
	"net/http"
	"time"

	"golang.org/x/net/http/httpguts"

	"rouse.dev/rouse/internal/pool"
)

const (
	headerTimeout  = 30 * time.Second
	maxHeaderBytes = 64 << 10
	// keepAlive is longer than the idle time of common load balancers, so that they close first.
	keepAlive = 11 * time.Minute
)

var (
	errNoHost   = errors.New("no service has this host name")
	errStopping = errors.New("the gateway is stopping")
)

// A Gateway is the handler for clients' requests.
type Gateway struct {
	table *Table
	pools *pool.Set
}

// New returns a gateway that routes by table to pools.
func New(table *Table, pools *pool.Set) *Gateway {
	return &Gateway{table, pools}
}

// Server returns a server for the gateway that speaks HTTP/1.1, and HTTP/2 without TLS.
func (g *Gateway) Server() *http.Server {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{
		Handler:           g,
		Protocols:         protocols,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       keepAlive,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelWarn),
	}
}

// ServeHTTP panics with http.ErrAbortHandler when a response breaks off after its header.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodConnect {
		http.Error(w, "CONNECT is not supported", http.StatusMethodNotAllowed)
		return
	}
	// net/http checks these for HTTP/1 only. A method has the same grammar as a header's name.
	if !httpguts.ValidHeaderFieldName(r.Method) || !httpguts.ValidHostHeader(r.Host) {
		http.Error(w, "the request's method or host is malformed", http.StatusBadRequest)
		return
	}
	revision, err := g.route(r.Host)
	if err != nil {
		http.Error(w, err.Error(), statusOf(err))
		return
	}
	g.serve(w, r, revision)
}

// route picks the pool for a request.
func (g *Gateway) route(hostHeader string) (*pool.Pool, error) {
	host := g.table.find(hostHeader)
	for host != nil {
		if revision := g.pools.Get(host.pick()); revision != nil {
			return revision, nil
		}
		if g.pools.Closed() {
			return nil, errStopping
		}
		// The route may have moved on, and its revision gone, between the two look-ups.
		stale := host
		if host = g.table.find(hostHeader); host == stale {
			return nil, pool.ErrClosed
		}
	}
	return nil, errNoHost
}

// statusOf returns the status for an error of routing or queueing, and 0 for any other.
func statusOf(err error) int {
	switch {
	case errors.Is(err, errNoHost), errors.Is(err, pool.ErrClosed):
		return http.StatusNotFound
	case errors.Is(err, errStopping), errors.Is(err, pool.ErrFull), errors.Is(err, pool.ErrFailed):
		return http.StatusServiceUnavailable
	}
	return 0
}
