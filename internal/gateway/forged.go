package gateway

import (
	"net/http"
	"slices"
	"strings"
)

// ownPrefix begins the headers that only Rouse may set, in either direction.
const ownPrefix = "Rouse-"

// Programs and their frameworks believe these headers, as only a platform or a proxy would set them. A name
// that ends with a hyphen stands for all that begin with it.
var (
	platformHeaders = []string{ownPrefix, "Knative-Serving-", "K-Network-", "K-Proxy-Request", "K-Kubelet-Probe", "K-Original-Host", "K-Passthrough-Lb"}
	proxyHeaders    = []string{
		"Forwarded", "Forwarded-", "X-Forwarded", "X-Forwarded-", "X-Original-Forwarded-", "X-Original-Url", "X-Rewrite-Url",
		"X-Real-Ip", "X-Client-Ip", "X-Cluster-Client-Ip", "Client-Ip", "True-Client-Ip",
	}
)

// dropForged must see a client's request before anything that sets or reads these headers.
func (g *Gateway) dropForged(r *http.Request) {
	for name := range r.Header {
		if isAmong(platformHeaders, name) && name != tagHeader || isAmong(proxyHeaders, name) && !g.mayForward(r, name) {
			delete(r.Header, name)
		}
	}
}

// mayForward holds a proxy to the usual spelling: any other is a client's, which it has passed on.
func (g *Gateway) mayForward(r *http.Request, name string) bool {
	_, trusted := g.peerOf(r)
	return trusted && !strings.ContainsFunc(name, func(char rune) bool { return char != '-' && folded(byte(char)) == '-' })
}

// dropForgedTrailers trusts nobody. Some servers put a request's trailers among its headers.
func dropForgedTrailers(trailer http.Header) {
	for name := range trailer {
		if isAmong(platformHeaders, name) || isAmong(proxyHeaders, name) {
			delete(trailer, name)
		}
	}
}

// dropOwn takes from a program's header or trailer what would pass for Rouse's word.
func dropOwn(response http.Header) {
	for name, values := range response {
		if isSpelling(ownPrefix, name) {
			delete(response, name)
		} else if name == timingHeader && slices.ContainsFunc(values, hasStart) {
			if response[name] = withoutStarts(values); response[name] == nil {
				delete(response, name)
			}
		}
	}
}

func hasStart(timings string) bool { return strings.Contains(strings.ToLower(timings), startTiming) }

func withoutStarts(lines []string) (rest []string) {
	for _, line := range lines {
		if others := slices.DeleteFunc(strings.Split(line, ","), hasStart); len(others) > 0 {
			rest = append(rest, strings.TrimSpace(strings.Join(others, ",")))
		}
	}
	return rest
}

func isAmong(known []string, name string) bool {
	for _, other := range known {
		if isSpelling(other, name) {
			return true
		}
	}
	return false
}

// isSpelling compares as servers in the manner of CGI do, to which X_Real.IP is X-Real-Ip.
func isSpelling(known, name string) bool {
	if len(name) < len(known) || len(name) > len(known) && known[len(known)-1] != '-' {
		return false
	}
	for i := range len(known) {
		if folded(name[i]) != folded(known[i]) {
			return false
		}
	}
	return true
}

func folded(char byte) byte {
	switch lower := char | 0x20; {
	case 'a' <= lower && lower <= 'z':
		return lower
	case '0' <= char && char <= '9':
		return char
	}
	return '-'
}
