// Package gateway takes clients' requests, picks a revision by host and split, and proxies to one
// of its instances. It touches no API and no disk.
package gateway

import (
	"log/slog"
	"net/http"
	"time"

	"rouse.dev/rouse/internal/pool"
)

const (
	headerTimeout  = 30 * time.Second
	maxHeaderBytes = 64 << 10
	// keepAlive is longer than the idle time of common load balancers, so that they close first.
	keepAlive = 11 * time.Minute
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

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method == http.MethodConnect {
		http.Error(w, "CONNECT is not supported", http.StatusMethodNotAllowed)
		return
	}
	host := g.table.find(r.Host)
	if host == nil {
		http.Error(w, "no service has this host name", http.StatusNotFound)
		return
	}
	revision := g.pools.Get(host.pick())
	if revision == nil {
		http.Error(w, pool.ErrClosed.Error(), http.StatusNotFound)
		return
	}
	serve(w, r, revision)
}
