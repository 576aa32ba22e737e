package gateway

import (
	"context"
	"net/http"
	"net/textproto"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// isHopByHop reports whether a header describes one connection, and goes no further.
func isHopByHop(name string) bool {
	switch name {
	case "Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authorization", "Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade":
		return true
	}
	return false
}

// outbound turns a client's request into the one for the program, without its body. The two share
// one header.
func outbound(ctx context.Context, in *http.Request) *http.Request {
	out := in.WithContext(ctx)
	out.URL, out.RequestURI, out.Close, out.Body = TargetOf(*in.URL), "", false, nil
	if len(in.Trailer) > 0 && in.ContentLength > 0 {
		out.ContentLength = -1 // HTTP/2 may have both; HTTP/1.1 would drop the trailers
	}

	header := out.Header
	upgrade := tunnelOf(header)
	trailers := httpguts.HeaderValuesContainsToken(header["Te"], "trailers")
	dropHopByHop(header)
	if upgrade != "" {
		header["Connection"], header["Upgrade"] = []string{"Upgrade"}, []string{upgrade}
	}
	if trailers {
		header["Te"] = []string{"trailers"}
	}
	delete(header, "Expect") // the gateway's own server answers it
	if _, ok := header["User-Agent"]; !ok {
		header["User-Agent"] = []string{""} // or net/http adds its own
	}
	return out
}

// TargetOf keeps a path and a query as the client wrote them. Left to itself, net/url decodes and
// encodes afresh a path with a character such as |, and so turns %2F into a slash.
func TargetOf(target url.URL) *url.URL {
	target.Scheme, target.Host, target.User = "http", "instance", nil
	// HTTP/2 can carry a space, and a request line cannot.
	target.RawQuery = strings.ReplaceAll(target.RawQuery, " ", "%20")
	if strings.HasPrefix(target.RawPath, "//") { // as Opaque it would name a host
		target.RawPath = escapePath(target.RawPath)
	} else {
		target.Opaque = strings.ReplaceAll(target.RawPath, " ", "%20")
	}
	return &target
}

// pathAndQuery returns them as the client wrote them, and always begins with a slash.
func pathAndQuery(r *http.Request) string {
	target := TargetOf(*r.URL).RequestURI()
	if strings.HasPrefix(target, "/") {
		return target
	}
	return "/" + target
}

// escapePath encodes what a path may not hold, and leaves the escapes that it has.
func escapePath(raw string) string {
	var path strings.Builder
	for i := range len(raw) {
		if char := raw[i : i+1]; strings.Contains("/%!$&'()*+,;=:@[]", char) {
			path.WriteString(char)
		} else {
			path.WriteString(url.PathEscape(char))
		}
	}
	return path.String()
}

// tunnelOf leaves out an upgrade to HTTP/2, which would carry requests past the gateway's limits. Clients do without.
func tunnelOf(header http.Header) string {
	if upgrade := upgradeOf(header); !httpguts.HeaderValuesContainsToken([]string{upgrade}, "h2c") {
		return upgrade
	}
	return ""
}

func upgradeOf(header http.Header) string {
	if !httpguts.HeaderValuesContainsToken(header["Connection"], "upgrade") {
		return ""
	}
	return header.Get("Upgrade")
}

// dropHopByHop does not let Connection name a header that the gateway has set.
func dropHopByHop(header http.Header) {
	for _, line := range header["Connection"] {
		for name := range strings.SplitSeq(line, ",") {
			if name = textproto.TrimString(name); !isAmong(platformHeaders, name) {
				header.Del(name)
			}
		}
	}
	for name := range header {
		if isHopByHop(name) {
			delete(header, name)
		}
	}
}
