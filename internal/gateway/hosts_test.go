package gateway

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"rouse.dev/rouse/internal/pool"
)

func (r *rig) sayHeaders(name string, headers ...string) *revision {
	return r.add(name, func(w http.ResponseWriter, req *http.Request) {
		fmt.Fprint(w, name)
		for _, header := range headers {
			fmt.Fprint(w, "|", req.Header.Get(header))
		}
	})
}

// askVia sends a request to another server of the rig's table. Headers are pairs of name and value.
func (r *rig) askVia(handler http.Handler, host string, headers ...string) answer {
	server := httptest.NewServer(handler)
	defer server.Close()
	req, err := http.NewRequestWithContext(r.ctx, http.MethodGet, server.URL, nil)
	r.must(err)
	req.Host = host
	for i := 0; i < len(headers); i += 2 {
		req.Header.Set(headers[i], headers[i+1])
	}
	return read(server.Client().Transport.RoundTrip(req))
}

func TestInternalHostsAnswerInstancesOnly(t *testing.T) {
	r := newRig(t, path{})
	targets := []Target{{r.add("db", say("inside")).key, 100}}
	r.table.Set("db", []Host{{Name: InternalHost("db", "shop"), Internal: true, Targets: targets}, {Name: testHost, Targets: targets}})
	r.table.Set("mapping", []Host{{Name: "db.example.org", Alias: InternalHost("db", "shop")}})
	g := New(&r.table, r.pools)
	for _, host := range []string{"db", "db.shop", "DB.shop.svc:80", "db.shop.svc.cluster.local."} {
		r.expect(r.askVia(g.Internal().Server("shop", "").Handler, host), 200, "inside")
		r.expect(r.askVia(g, host), 404, errNoHost.Error())
	}
	r.expect(r.askVia(g.Internal().Server("other", "").Handler, "db"), 404, errNoHost.Error())
	r.expect(r.askVia(g, "db.example.org"), 200, "inside")
	r.table.Set("db", nil)
	r.expect(r.askVia(g, "db.example.org"), 404, errNoHost.Error())
}

func TestTagHeader(t *testing.T) {
	r := newRig(t, path{})
	main, beta := r.sayHeaders("main", tagHeader, defaultRouteHeader), r.sayHeaders("beta", tagHeader, defaultRouteHeader)
	r.table.Set("hello", []Host{
		{Name: testHost, Targets: []Target{{main.key, 100}}, Tags: map[string]pool.Key{"b": beta.key}},
		{Name: "b-" + testHost, Targets: []Target{{beta.key, 100}}, Tag: "b"},
	})
	g := New(&r.table, r.pools)
	r.expect(r.askVia(g, testHost), 200, "main||true")
	r.expect(r.askVia(g, testHost, tagHeader, "c"), 200, "main|c|true")
	r.expect(r.askVia(g, testHost, tagHeader, "b", defaultRouteHeader, "true"), 200, "beta|b|")
	r.expect(r.askVia(g, "b-"+testHost, tagHeader, "c"), 200, "beta|b|")
}

func TestCookieKeepsAClientOnARevisionWithAShare(t *testing.T) {
	r := newRig(t, path{})
	a, b := r.sayHeaders("a"), r.sayHeaders("b")
	r.sayHeaders("hidden")
	r.table.Set("hello", []Host{{Name: testHost, Targets: []Target{{a.key, 50}, {b.key, 50}}, Sticky: time.Hour}})
	g := New(&r.table, r.pools)
	first := r.askVia(g, testHost, "Cookie", stickyCookie+"=hidden")
	cookie, err := http.ParseSetCookie(first.header.Get("Set-Cookie"))
	r.must(err)
	if first.body == "hidden" || cookie.Value != first.body || cookie.MaxAge != 3600 {
		t.Fatalf("%s answered, with the cookie %v", first.body, cookie)
	}
	for range 30 {
		got := r.askVia(g, testHost, "Cookie", "other=1; "+stickyCookie+"="+cookie.Value)
		if r.expect(got, 200, first.body); got.header["Set-Cookie"] != nil {
			t.Fatal("the cookie was set again")
		}
	}
}

func TestOnlyTrustedProxiesAreBelieved(t *testing.T) {
	r := newRig(t, path{})
	targets := []Target{{r.sayHeaders("v", forwardedHeaders[:]...).key, 100}}
	r.table.Set("hello", []Host{{Name: "a.test", Targets: targets}, {Name: "secure.test", Targets: targets, Redirect: "https://secure.test"}})
	said := []string{"Forwarded", "for=forged", "X-Forwarded-For", "2001:db8::1, x;by=y", "X-Forwarded-Proto", "https", "X-Forwarded-Host", "b.test"}
	wary, trusting := New(&r.table, r.pools, netip.MustParsePrefix("10.0.0.0/8")), New(&r.table, r.pools, netip.MustParsePrefix("127.0.0.0/8"))
	r.expect(r.askVia(wary, "a.test", said...), 200, "v|for=127.0.0.1;host=a.test;proto=http|127.0.0.1|a.test|http")
	r.expect(r.askVia(wary, "secure.test", said...), 301, "")
	r.expect(r.askVia(trusting, "secure.test", said...), 200,
		`v|for="[2001:db8::1]";host=b.test;proto=https, for="x;by=y", for=127.0.0.1|2001:db8::1, x;by=y, 127.0.0.1|b.test|https`)
}

func TestRedirectStaysOnItsHost(t *testing.T) {
	r := newRig(t, path{})
	r.table.Set("hello", []Host{{Name: testHost, Targets: []Target{{r.sayHeaders("v").key, 100}}, Redirect: "https://a.test:8443"}})
	for request, want := range map[string]string{
		"GET /a%2Fb?c=d":                 "301 https://a.test:8443/a%2Fb?c=d",
		"DELETE //b.test/":               "308 https://a.test:8443//b.test/",
		"GET http://" + testHost + "?@b": "301 https://a.test:8443/?@b",
	} {
		got := r.dial().ask(head(request))
		if text := strings.TrimSpace(fmt.Sprint(got.status, " ", got.header.Get("Location"))); text != want {
			t.Errorf("%s: got %s, want %s", request, text, want)
		}
	}
}
