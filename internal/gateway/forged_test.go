package gateway

import (
	"crypto/tls"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httptrace"
	"net/netip"
	"net/textproto"
	"slices"
	"strings"
	"testing"
)

var forgeries = []string{
	"Rouse-Key", "Rouse-Refusal", "Rouse-Route", "Rouse-Timeout", "Rouse-Hops", "rouse-any", "Rouse_Any", "ROUSE.ANY",
	"Knative-Serving-Namespace", "Knative-Serving-Revision", "Knative-Serving-Default-Route", "Knative_Serving_Tag",
	"K-Network-Probe", "K-Network-Hash", "K-Proxy-Request", "K-Kubelet-Probe", "K-Original-Host",
	"Forwarded", "Forwarded-For", "X-Forwarded", "X-Forwarded-For", "X_Forwarded_For", "X-Forwarded_Proto", "X-Forwarded-Port", "X-Forwarded-Prefix",
	"X-Forwarded-Client-Cert", "X-Real-IP", "x_real.ip", "True-Client-IP", "Client-IP", "X-Original-URL",
}

// These are near, and a client's to send.
var innocents = []string{"Rouse", "Rouser-Key", "X-Rouse-Key", tagHeader, "X-Real-Ipv6", "X-Forwarder", "K-Other", "X_Other"}

func fields(value string, names ...string) http.Header {
	header := http.Header{}
	for _, name := range names {
		header[name] = []string{value}
	}
	return header
}

func namesWith(value string, headers ...http.Header) (names []string) {
	for _, header := range headers {
		for name, values := range header {
			if strings.Contains(strings.Join(values, ""), value) {
				names = append(names, name)
			}
		}
	}
	return slices.Sorted(slices.Values(names))
}

func reportForged(w http.ResponseWriter, req *http.Request) {
	_, _ = io.Copy(io.Discard, req.Body)
	fmt.Fprint(w, namesWith("forged", req.Header, req.Trailer), len(namesWith("honest", req.Header)), namesWith("honest", req.Trailer))
}

// via points the rig's client at another server.
func (r *rig) via(server *http.Server) {
	front := httptest.NewUnstartedServer(nil)
	front.Config = server
	go func() { _ = server.Serve(front.Listener) }()
	r.Cleanup(func() { _ = server.Close() })
	r.client.CloseIdleConnections()
	r.address = front.Listener.Addr().String()
}

func TestNoEntranceLetsAForgedHeaderOrTrailerIn(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		inside, targets := InternalHost("hello", "default"), []Target{{r.add("v", reportForged).key, 100}}
		r.table.Set("hello", []Host{{Name: testHost, Targets: targets}, {Name: inside, Internal: true, Targets: targets}})
		g := New(&r.table, r.pools)
		for host, server := range map[string]*http.Server{testHost: g.Server(), inside: g.Internal().Server("default", "")} {
			r.via(server)
			req := r.request(http.MethodPost, "/", io.NopCloser(strings.NewReader("body")))
			req.Host, req.Header, req.Trailer = host, fields("forged", forgeries...), fields("forged", forgeries...)
			maps.Copy(req.Header, fields("honest", innocents...))
			req.Trailer.Set("Sum", "honest")
			r.expect(r.do(req), http.StatusOK, fmt.Sprintf("[] %d [Sum]", len(innocents)))
		}
	})
}

func TestATrailerThatWasNotAnnouncedIsScreenedToo(t *testing.T) {
	r := newRig(t, path{})
	r.deploy(reportForged)
	request := head("POST /", "Transfer-Encoding: chunked", "Trailer: Sum") + "1\r\nx\r\n0\r\nSum: honest\r\nRouse-Any: forged\r\nX-Real-Ip: forged\r\n\r\n"
	r.expect(r.dial().ask(request), http.StatusOK, "[] 0 [Sum]")
}

func TestATrustedProxySpeaksOnlyOfItsClient(t *testing.T) {
	r := newRig(t, path{})
	r.deploy(reportForged)
	r.via(New(&r.table, r.pools, netip.MustParsePrefix("127.0.0.0/8")).Server())
	req := r.request(http.MethodGet, "/", nil)
	req.Header = fields("forged", "Rouse-Any", "K-Proxy-Request", "X_Forwarded_For", "X-Real_Ip", "Forwarded")
	maps.Copy(req.Header, fields("honest", "X-Real-Ip", "X-Forwarded-Prefix", "X-Forwarded-Port"))
	r.expect(r.do(req), http.StatusOK, "[] 3 []")
}

func TestConnectionCannotRemoveWhatTheGatewayHasSet(t *testing.T) {
	r := newRig(t, path{})
	v := r.sayHeaders("v", "Rouse-Any", tagHeader, "X-Forwarded-For")
	r.table.Set("hello", []Host{{Name: testHost, Targets: []Target{{v.key, 100}}, Tag: "beta"}})
	g := New(&r.table, r.pools)
	r.via(NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		req.Header.Set("Rouse-Any", "set") // as a check does that has found out who calls
		g.serveHost(w, req, g.hostOf(req), "")
	})))
	r.expect(r.dial().ask(head("GET /", "Connection: rouse-any, "+tagHeader+", X-Forwarded-For")), http.StatusOK, "v|set|beta|127.0.0.1")
}

func TestASidecarPassesOnWhatTheGatewayHasSet(t *testing.T) {
	r := newRig(t, path{})
	v := r.sayHeaders("v", "Rouse-Any", "X-Forwarded-For")
	r.routeTo(v)
	r.get("/") // which wakes it
	r.via(NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) { _ = Guard(w, req, v.pool) })))
	r.expect(r.dial().ask(head("GET /", "Rouse-Any: set", "X-Forwarded-For: 192.0.2.1")), http.StatusOK, "v|set|192.0.2.1")
}

func TestAProgramCannotSpeakForRouse(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		forged := fields("forged", "Rouse-Refusal", "Rouse-Unseen", "Rouse_any")
		r.deploy(func(w http.ResponseWriter, _ *http.Request) {
			maps.Copy(w.Header(), forged)
			w.Header()[timingHeader] = []string{"Rouse-Start;desc=forged, db;dur=5", "rouse-start;desc=forged"}
			w.WriteHeader(http.StatusEarlyHints)
			w.Header().Set("Trailer", "Rouse-Announced, Sum")
			flush(w, "body")
			maps.Copy(w.Header(), fields("forged", "Rouse-Announced", http.TrailerPrefix+"Rouse-Late"))
			w.Header().Set("Sum", "42")
		})
		r.get("/") // which wakes it
		var hint http.Header
		got := r.do(r.request(http.MethodGet, "/", nil).WithContext(httptrace.WithClientTrace(r.ctx, &httptrace.ClientTrace{
			Got1xxResponse: func(_ int, header textproto.MIMEHeader) error {
				hint = http.Header(header)
				return nil
			},
		})))
		if r.expect(got, http.StatusOK, "body"); namesWith("forged", hint, got.header, got.trailer) != nil || len(got.trailer) != 1 ||
			hint.Get(timingHeader) != "db;dur=5" || got.header.Get(timingHeader) != "db;dur=5" {
			r.Errorf("got the hint %v, the header %v and the trailer %v", hint, got.header, got.trailer)
		}
	})
}

func TestNoSpellingLeadsFromOutsideToAnInternalHost(t *testing.T) {
	r := newRig(t, path{})
	inside := InternalHost("db", "shop")
	r.deploy(say("public"))
	r.table.Set("db", []Host{{Name: inside, Internal: true, Targets: []Target{{r.add("db", say("private")).key, 100}}}})
	r.expect(r.askVia(New(&r.table, r.pools).Internal().Handler("shop", ""), inside), http.StatusOK, "private")

	secure := httptest.NewUnstartedServer(nil)
	secure.Config, secure.EnableHTTP2 = New(&r.table, r.pools).Server(), true
	secure.StartTLS()
	defer secure.Close()
	transport := secure.Client().Transport.(*http.Transport)
	transport.TLSClientConfig = &tls.Config{ServerName: inside, InsecureSkipVerify: true}

	for _, host := range []string{
		inside, inside + ".", inside + "..", inside + ":80", inside + ".:8080", inside + ":", strings.ToUpper(inside), "[" + inside + "]:80", "." + inside,
		"db", "db.shop", "db.shop.svc", "db.shop.svc.other", "db%2eshop.svc.cluster.local", testHost + ":" + inside, testHost + "," + inside,
	} {
		answers := map[string]answer{
			"Host":          r.dial().ask("GET / HTTP/1.1\r\nHost: " + host + "\r\n\r\n"),
			"a second Host": r.dial().ask(head("GET /", "Host: "+host)),
			"the target":    r.dial().ask(head("GET http://" + host + "/")),
			"user info":     r.dial().ask(head("GET http://" + testHost + "@" + host + "/")),
			"the other":     r.dial().ask("GET http://" + testHost + "/ HTTP/1.1\r\nHost: " + host + "\r\n\r\n"),
			"CONNECT":       r.dial().ask(head("CONNECT " + host)),
			"headers":       r.dial().ask(head("GET /", routeHeader+": "+host, "X-Forwarded-Host: "+host, "K-Original-Host: "+host)),
		}
		req, err := http.NewRequestWithContext(r.ctx, http.MethodGet, secure.URL, nil)
		r.must(err)
		req.Host = host
		res, err := transport.RoundTrip(req)
		if answers["SNI and :authority"] = read(res, err); err == nil && res.ProtoMajor != 2 {
			t.Fatalf("the client spoke %s", res.Proto)
		}
		for way, got := range answers {
			if got.err != nil || got.status < http.StatusBadRequest && got.body != "public" {
				t.Errorf("%s in %s: got %d %q with error %v", host, way, got.status, got.body, got.err)
			}
		}
	}
}
