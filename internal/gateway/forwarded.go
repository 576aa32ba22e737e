package gateway

import (
	"cmp"
	"net/http"
	"net/netip"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

var forwardedHeaders = [...]string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"}

// peerOf returns the address that a request came from, and whether it is one of the operator's proxies.
func (g *Gateway) peerOf(r *http.Request) (peer string, trusted bool) {
	address, err := netip.ParseAddrPort(r.RemoteAddr)
	if err != nil {
		return "unknown", false // RFC 7239's word for a caller with no address
	}
	ip := address.Addr().Unmap().WithZone("")
	return ip.String(), g.trusts != nil && g.trusts(ip)
}

// setForwarded says who the client is. What the request says of that is believed only of a trusted proxy.
func (g *Gateway) setForwarded(r *http.Request) (trusted bool) {
	peer, trusted := g.peerOf(r)
	scheme := "http"
	if r.TLS != nil {
		scheme = "https"
	}
	clients, host := []string{peer}, r.Host
	if trusted {
		clients = append(listed(r.Header["X-Forwarded-For"]), peer)
		host = cmp.Or(r.Header.Get("X-Forwarded-Host"), host)
		if said := strings.ToLower(r.Header.Get("X-Forwarded-Proto")); said == "http" || said == "https" {
			scheme = said
		}
	}
	// Forwarded is always made anew: a proxy that knows only the older headers passes on a client's.
	forwarded := "for=" + node(clients[0]) + ";host=" + quoted(host) + ";proto=" + scheme
	for _, proxy := range clients[1:] {
		forwarded += ", for=" + node(proxy)
	}
	values := []string{forwarded, strings.Join(clients, ", "), host, scheme}
	for i, name := range forwardedHeaders {
		r.Header[name] = values[i : i+1 : i+1]
	}
	return trusted
}

// listed returns the last entries of a header's list. In X-Forwarded-For those are the nearest proxies' own.
func listed(lines []string) (entries []string) {
	const most = 16
	for _, line := range lines {
		for entry := range strings.SplitSeq(line, ",") {
			if entry = strings.TrimSpace(entry); entry != "" {
				entries = append(entries, entry)
			}
		}
	}
	return entries[max(0, len(entries)-most):]
}

func node(address string) string {
	if ip, err := netip.ParseAddr(address); err == nil && ip.Is6() {
		address = "[" + address + "]"
	}
	return quoted(address)
}

func quoted(value string) string {
	if httpguts.ValidHeaderFieldName(value) { // the same grammar as a token
		return value
	}
	return strconv.Quote(value)
}

// redirected sends a request that came without TLS to the host's HTTPS address, if it has one.
func (g *Gateway) redirected(w http.ResponseWriter, r *http.Request, host *Host) bool {
	if host.Redirect == "" || r.TLS != nil {
		return false
	}
	if _, trusted := g.peerOf(r); trusted && strings.EqualFold(r.Header.Get("X-Forwarded-Proto"), "https") {
		return false
	}
	status := http.StatusPermanentRedirect // keeps the method and the body
	if r.Method == http.MethodGet || r.Method == http.MethodHead {
		status = http.StatusMovedPermanently
	}
	w.Header().Set("Location", host.Redirect+pathAndQuery(r))
	w.WriteHeader(status)
	return true
}
