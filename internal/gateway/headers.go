package gateway

import (
	"context"
	"net"
	"net/http"
	"net/textproto"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// hopByHop headers describe one connection and go no further.
var hopByHop = [...]string{
	"Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection",
	"Te", "Trailer", "Transfer-Encoding", "Upgrade",
}

// outbound turns a client's request into the one for the program, without its body. The two share
// one header.
func outbound(ctx context.Context, in *http.Request) *http.Request {
	out := in.WithContext(ctx)
	target := *in.URL
	target.Scheme, target.Host, target.User = "http", "instance", nil
	// net/url would decode and encode afresh a path with a character such as |, and so turn %2F into
	// a slash. Opaque goes out as it is, so it must be fit for a request line and not look like a host.
	if raw := target.RawPath; !strings.HasPrefix(raw, "//") && !strings.Contains(raw, " ") {
		target.Opaque = raw
	}
	out.URL, out.RequestURI, out.Close, out.Body = &target, "", false, nil

	header := out.Header
	upgrade := upgradeOf(header)
	trailers := httpguts.HeaderValuesContainsToken(header["Te"], "trailers")
	dropHopByHop(header)
	// A tunnel to HTTP/2 would carry requests past the gateway's limits. Clients do without.
	if upgrade != "" && !httpguts.HeaderValuesContainsToken([]string{upgrade}, "h2c") {
		header["Connection"], header["Upgrade"] = []string{"Upgrade"}, []string{upgrade}
	}
	if trailers {
		header["Te"] = []string{"trailers"}
	}
	delete(header, "Expect") // the gateway's own server answers it
	if _, ok := header["User-Agent"]; !ok {
		header["User-Agent"] = []string{""} // or net/http adds its own
	}
	setForwarded(header, in)
	return out
}

// setForwarded says who the client is. What the client said of itself is not to be trusted.
func setForwarded(header http.Header, in *http.Request) {
	client, _, err := net.SplitHostPort(in.RemoteAddr)
	if err != nil {
		client = "unknown" // RFC 7239's word for a caller with no address
	}
	scheme := "http"
	if in.TLS != nil {
		scheme = "https"
	}
	node := client
	if strings.Contains(client, ":") {
		node = `"[` + client + `]"`
	}
	host := in.Host
	if !httpguts.ValidHeaderFieldName(host) { // the same grammar as a token
		host = strconv.Quote(host)
	}
	values := []string{"for=" + node + ";host=" + host + ";proto=" + scheme, client, in.Host, scheme}
	for i, name := range [...]string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		header[name] = values[i : i+1 : i+1]
	}
}

func upgradeOf(header http.Header) string {
	if !httpguts.HeaderValuesContainsToken(header["Connection"], "upgrade") {
		return ""
	}
	return header.Get("Upgrade")
}

func dropHopByHop(header http.Header) {
	for _, line := range header["Connection"] {
		for name := range strings.SplitSeq(line, ",") {
			header.Del(textproto.TrimString(name))
		}
	}
	for _, name := range hopByHop {
		delete(header, name)
	}
}
