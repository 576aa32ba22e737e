package gateway

import (
	"cmp"
	"net/http"
	"strings"

	"rouse.dev/rouse/internal/access"
)

const clusterSuffix = ".svc.cluster.local"

// InternalHost returns the name by which instances call a Route, or one of its tags.
func InternalHost(name, namespace string) string { return name + "." + namespace + clusterSuffix }

// IsInternalHost reports whether a name has that form, and so can never be a public one.
func IsInternalHost(name string) bool { return strings.HasSuffix(name, clusterSuffix) }

// LocalName returns the table's name for a host of the form NAME.NAMESPACE.svc, with any domain or none.
func LocalName(host string) (name string, ok bool) {
	if labels := strings.SplitN(canonical(host), ".", 4); len(labels) >= 3 && labels[2] == "svc" {
		return InternalHost(labels[0], labels[1]), true
	}
	return "", false
}

// Internal is the side of a gateway that instances call.
type Internal struct{ gateway *Gateway }

// Internal returns that side.
func (g *Gateway) Internal() Internal { return Internal{g} }

// Has reports whether a full, lower-case name is answered.
func (i Internal) Has(host string) bool { return i.gateway.table.HasInternal(host) }

// Server returns a server for the callers of one service account, which is empty if it is not known.
func (i Internal) Server(namespace, account string) *http.Server {
	return NewServer(i.Handler(namespace, account))
}

// Handler returns the handler of such a server.
func (i Internal) Handler(namespace, account string) http.Handler {
	return i.gateway.inside(namespace, access.Caller{Namespace: namespace, Name: account})
}

// ByAddress returns a handler for callers that must be looked up. It calls identify, which returns the
// zero Caller for a stranger, only for a request whose host or policy depends on the answer.
func (i Internal) ByAddress(identify func(*http.Request) access.Caller) http.Handler {
	anyone := i.gateway.inside(noNamespace, access.Caller{})
	anyone.identify = identify
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(canonical(r.Host), ".") {
			anyone.ServeHTTP(w, r)
			return
		}
		caller := identify(r)
		i.gateway.inside(cmp.Or(caller.Namespace, noNamespace), caller).ServeHTTP(w, r)
	})
}

// noNamespace is no namespace's name, so a caller with it finds only what it names in full.
const noNamespace = "-"

// inside returns the gateway for a caller whose bare names are those of a namespace.
func (g *Gateway) inside(namespace string, caller access.Caller) *Gateway {
	return &Gateway{table: g.table, pools: g.pools, intake: g.intake, gate: g.gate, watcher: g.watcher, refusals: g.refusals, callers: namespace, caller: caller}
}

// hostName returns the table's name for a Host header. Callers inside may use the short forms that
// their DNS search list allows.
func (g *Gateway) hostName(header string) string {
	if g.delivery != nil {
		header = g.delivery.route
	}
	name := canonical(header)
	if g.callers == "" {
		return name
	}
	// A cluster may have another domain than the table's.
	if local, ok := LocalName(name); ok {
		return local
	}
	switch strings.Count(name, ".") {
	case 0:
		return InternalHost(name, g.callers)
	case 1:
		return name + clusterSuffix
	}
	return name
}
