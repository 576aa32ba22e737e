// Package gateway takes clients' requests, picks a revision by host and split, and proxies to one
// of its instances. It touches no API and no disk.
package gateway

import (
	"errors"
	"net/http"
	"net/netip"
	"slices"

	"golang.org/x/net/http/httpguts"

	"rouse.dev/rouse/internal/access"
	"rouse.dev/rouse/internal/pool"
)

var (
	errNoHost   = errors.New("no service has this host name")
	errNotReady = errors.New("the service has no ready revision")
	errStopping = errors.New("the gateway is stopping")
)

// A Gateway is the handler for clients' requests.
type Gateway struct {
	table    *Table
	pools    *pool.Set
	trusts   func(netip.Addr) bool // nil for nobody
	callers  string                // the namespace of the instances that call; empty for the world
	intake   Intake                // nil if nothing is stored
	watcher  Watcher               // nil for none
	refusals *refusals
	// delivery is set in a copy that serves one request of the engine's.
	delivery *delivery

	gate *access.Gate
	// caller is who calls, unless identify is set. That may wait, so it is asked only for a list of callers.
	caller   access.Caller
	identify func(*http.Request) access.Caller
	// passed is set in a copy that serves one request which has passed these policies.
	passed []access.Policy

	passwords *access.Checker // nil on the internal side, whose hosts have no paths
	// rule is set in a copy that serves one request which has passed it.
	rule *Path
}

// New returns a gateway that routes by table to pools. It believes the forwarded headers of
// requests that come from proxies.
func New(table *Table, pools *pool.Set, proxies ...netip.Prefix) *Gateway {
	return NewTrusting(table, pools, func(peer netip.Addr) bool {
		return slices.ContainsFunc(proxies, func(p netip.Prefix) bool { return p.Contains(peer) })
	})
}

// NewTrusting is New for proxies whose addresses change.
func NewTrusting(table *Table, pools *pool.Set, isProxy func(netip.Addr) bool) *Gateway {
	return &Gateway{table: table, pools: pools, trusts: isProxy, gate: new(access.Gate), refusals: new(refusals), passwords: access.NewChecker()}
}

// ServeHTTP panics with http.ErrAbortHandler when a response breaks off after its header.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if g.watcher != nil {
		if watch := g.watcher.Watch(r); watch != nil {
			response := &watched{ResponseWriter: w, watch: watch, outcome: Outcome{Client: g.clientOf(r)}}
			defer response.end()
			w = response
		}
	}
	if r.Method == http.MethodConnect {
		http.Error(w, "CONNECT is not supported", http.StatusMethodNotAllowed)
		return
	}
	// net/http checks these for HTTP/1 only. A method has the same grammar as a header's name.
	if !httpguts.ValidHeaderFieldName(r.Method) || !httpguts.ValidHostHeader(r.Host) {
		http.Error(w, "the request's method or host is malformed", http.StatusBadRequest)
		return
	}
	if g.delivery == nil { // or they are the engine's own
		g.dropForged(r)
	}
	name := g.hostName(r.Host)
	named, host := g.table.find(name, g.callers != "")
	if named == nil && g.callers == "" {
		named = g.table.fallback(name)
	}
	switch {
	case named != nil && len(named.Paths) > 0:
		g.servePath(w, r, named)
	case named == nil || !g.redirected(w, r, named):
		g.serveHost(w, r, host, r.URL.Path)
	}
}

// serveHost takes a host that may be nil, and the part of the client's path that follows any prefix.
func (g *Gateway) serveHost(w http.ResponseWriter, r *http.Request, host *Host, rest string) {
	if refusal := g.admit(host, r, w.Header()); refusal != nil {
		g.refuse(w, refusal)
		return
	}
	if host != nil && len(host.Policies) > 0 {
		bound := *g
		bound.passed, g = host.Policies, &bound
	}
	if g.stored(w, r, host, rest) {
		return
	}
	revision, err := g.pick(host, r, w.Header())
	if err != nil {
		g.delivery.unseen(w)
		g.refusals.count(statusOf(err))
		http.Error(w, err.Error(), statusOf(err))
		return
	}
	g.serve(w, r, revision)
}

// hostOf keeps a request with the rule that it has passed, whatever has become of its path or the rules.
func (g *Gateway) hostOf(r *http.Request) *Host {
	if g.rule != nil {
		_, host := g.table.find(g.rule.Alias, true)
		return host
	}
	_, host := g.table.find(g.hostName(r.Host), g.callers != "")
	return host
}

// route is pick for a request whose host may have become another's, or got another policy, since it came.
func (g *Gateway) route(host *Host, r *http.Request, response http.Header) (*pool.Pool, error) {
	if refusal := g.admit(host, r, response); refusal != nil {
		return nil, refusal
	}
	return g.pick(host, r, response)
}

// pick returns the pool for a request that a host has admitted. The host may be nil.
func (g *Gateway) pick(host *Host, r *http.Request, response http.Header) (*pool.Pool, error) {
	for host != nil {
		if len(host.Targets) == 0 {
			return nil, errNotReady
		}
		if revision := g.pools.Get(host.choose(r, response, g.rule)); revision != nil {
			return revision, nil
		}
		if g.pools.Closed() {
			return nil, errStopping
		}
		// The route may have moved on, and its revision gone, between the two look-ups.
		stale := host
		if host = g.hostOf(r); host == stale {
			return nil, pool.ErrClosed
		}
		if refusal := g.admit(host, r, response); refusal != nil {
			return nil, refusal
		}
	}
	return nil, errNoHost
}

// statusOf returns the status for an error of routing or queueing, and 0 for any other.
func statusOf(err error) int {
	if refusal, ok := errors.AsType[*access.Refusal](err); ok {
		return refusal.Status
	}
	switch {
	case errors.Is(err, errNoHost), errors.Is(err, pool.ErrClosed):
		return http.StatusNotFound
	case errors.Is(err, errNotReady), errors.Is(err, errStopping), errors.Is(err, pool.ErrFull), errors.Is(err, pool.ErrFailed):
		return http.StatusServiceUnavailable
	}
	return 0
}
