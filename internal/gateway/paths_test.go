package gateway

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"rouse.dev/rouse/internal/access"
)

// ann's password is "secret".
var (
	onlyAnn = &access.Users{Hashes: map[string]string{"ann": "$apr1$0j.B/GO3$GD98nSHFIPzKlKcbS1J.7/"}}
	asAnn   = "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("ann:secret"))
)

// lead points the internal host of a function at a revision, and returns its name.
func (r *rig) lead(function string, v *revision) string {
	name := InternalHost(function, "default")
	r.table.Set(function, []Host{{Name: name, Internal: true, Targets: []Target{{v.key, 100}}}})
	return name
}

// function answers with its name, the request's target and any password.
func (r *rig) function(name string) string {
	return r.lead(name, r.add(name, func(w http.ResponseWriter, req *http.Request) {
		fmt.Fprint(w, name, " ", req.RequestURI, " ", req.Header.Get("Authorization"))
	}))
}

// setPaths gives the table a host as a cluster's gateway gets it.
func (r *rig) setPaths(host Host) {
	text, err := json.Marshal([]Host{host})
	r.must(err)
	var hosts []Host
	r.must(json.Unmarshal(text, &hosts))
	r.table.Set("triggers of "+host.Name, hosts)
}

func TestTheLongestPrefixWinsAndIsRewritten(t *testing.T) {
	r := newRig(t, path{})
	r.setPaths(Host{Name: testHost, Paths: []Path{
		{Prefix: "/api", Alias: r.function("strips")},
		{Alias: r.function("root")},
		{Prefix: "/api/v2", Base: "/api/v2", Alias: r.function("keeps")},
		{Prefix: "/café", Base: "/new place/", Alias: r.function("moves")},
	}})
	for target, want := range map[string]string{
		"/":                  "root /",
		"/apiary?a=b":        "root /apiary?a=b",
		"/x//y%2Fz":          "root /x//y%2Fz",
		"/api":               "strips /",
		"/api?":              "strips /?",
		"/api/a%2Fb|c?d=%2F": "strips /a%2Fb%7Cc?d=%2F",
		"/%61pi/%61":         "strips /%61",
		"/api/v22":           "strips /v22",
		"/api/v2":            "keeps /api/v2",
		"//api//v2/":         "keeps /api/v2/",
		"/api/v2/a..b/.c":    "keeps /api/v2/a..b/.c",
		"/caf%C3%A9":         "moves /new%20place/",
		"/café/é":            "moves /new%20place/%C3%A9",
		"/api#":              "root /api%23",
		"/api\xa0":           "root /api%A0",
		"http://" + testHost: "root /",
	} {
		r.expect(r.dial().ask(head("GET "+target)), http.StatusOK, want)
	}
	r.setPaths(Host{Name: testHost, Paths: []Path{{Prefix: "/api", Alias: "gone"}}})
	r.expect(r.get("/api"), http.StatusServiceUnavailable, errNotReady.Error())
	r.expect(r.get("/"), http.StatusNotFound, "no trigger has this path")
}

func TestEverySpellingOfAPathNeedsItsPassword(t *testing.T) {
	r := newRig(t, path{})
	site := r.function("site")
	r.setPaths(Host{Name: testHost, Paths: []Path{
		{Alias: site},
		{Prefix: "/admin", Base: "/admin", Alias: site, Users: onlyAnn},
		{Prefix: "/admin/help", Base: "/admin/help", Alias: site},
	}})
	for status, targets := range map[int][]string{
		http.StatusUnauthorized: {"/admin", "/admin/", "//admin", "/%61dmin", "/admin%2Fx", "/%2fadmin", `/\admin`, `/admin\x`, "/admin;v=1/x", "/;/admin", "/admin/helper"},
		http.StatusBadRequest:   {"/./admin", "/x/../admin", "/x/%2e%2E/admin", "/admin/help/..", "/admin/help/..%2Fx", `/x\..\admin`, "/x/..;/admin", "/;%2Fx/admin", `/;\x/admin`},
	} {
		for _, target := range targets {
			if got := r.dial().ask(head("GET " + target)); got.status != status {
				t.Errorf("%s: got %d %q, want %d", target, got.status, got.body, status)
			}
		}
	}
	// Some parsers of URLs would read this one as the host x and the path /admin.
	r.expect(r.dial().ask(head("GET //x/admin")), http.StatusOK, "site /x/admin")
	r.expect(r.dial().ask(head("GET /admin%2Fhelp")), http.StatusOK, "site /admin/help")
	r.expect(r.dial().ask(head("GET /admin/x", asAnn)), http.StatusOK, "site /admin/x")
	r.expect(r.dial().ask(head("GET /x", "Authorization: Bearer own")), http.StatusOK, "site /x Bearer own")
}

func TestRefusalsAndPreflightsWakeNothing(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		v := r.add("v", say("reached"), func(v *revision) { v.config.Scale.Initial = 0 })
		alias, cors := r.lead("f", v), &access.CORS{Methods: "GET, PUT"}
		r.setPaths(Host{Name: testHost, Paths: []Path{{Alias: alias, Users: onlyAnn, CORS: cors}, {Prefix: "/shut", Alias: alias, Users: &access.Users{}}}})
		wrong := r.post("body")
		wrong.SetBasicAuth("ann", "wrong")
		got := r.do(wrong)
		if got.status != http.StatusUnauthorized || !strings.HasPrefix(got.header.Get("WWW-Authenticate"), "Basic ") || got.header.Get("Access-Control-Allow-Origin") != "*" {
			r.Errorf("a wrong password got %d %v", got.status, got.header)
		}
		if got = r.do(r.request(http.MethodOptions, "/", nil)); got.status != http.StatusNoContent || got.header.Get("Access-Control-Allow-Methods") != cors.Methods {
			r.Errorf("a preflight got %d %v", got.status, got.header)
		}
		if got = r.dial().ask(head("GET /shut", asAnn)); got.status != http.StatusServiceUnavailable {
			r.Errorf("a path without users got %d", got.status)
		}
		v.mu.Lock()
		if len(v.instances) > 0 {
			r.Error("an instance has started")
		}
		v.mu.Unlock()
		r.expect(r.dial().ask(head("GET /", asAnn)), http.StatusOK, "reached")
	})
}

func TestCORSOverrulesTheProgramsHeaders(t *testing.T) {
	r := newRig(t, path{})
	alias := r.lead("f", r.add("v", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Access-Control-Allow-Origin", "*")
		w.Header().Set("Access-Control-Expose-Headers", "Own")
		w.WriteHeader(http.StatusEarlyHints)
	}))
	r.setPaths(Host{Name: testHost, Paths: []Path{
		{Prefix: "/any", Alias: alias, CORS: &access.CORS{Credentials: true, Expose: "Location"}},
		{Prefix: "/some", Alias: alias, CORS: &access.CORS{Origins: []string{"https://a.test", "https://*.b.test"}}},
		{Prefix: "/off", Alias: alias},
	}})
	for asked, want := range map[string]string{
		"/any https://c.test":            "[*] [true] [Location] []",
		"/off https://c.test":            "[*] [] [Own] []",
		"/some https://a.test":           "[https://a.test] [] [Own] [Origin]",
		"/some https://x.b.test":         "[https://x.b.test] [] [Own] [Origin]",
		"/some https://x.y.b.test":       "[] [] [Own] [Origin]",
		"/some https://xb.test":          "[] [] [Own] [Origin]",
		"/some http://a.test":            "[] [] [Own] [Origin]",
		"/some https://a.test.elsewhere": "[] [] [Own] [Origin]",
	} {
		target, origin, _ := strings.Cut(asked, " ")
		req := r.request(http.MethodGet, target, nil)
		req.Header.Set("Origin", origin)
		h := r.do(req).header
		if got := fmt.Sprint(h["Access-Control-Allow-Origin"], h["Access-Control-Allow-Credentials"], h["Access-Control-Expose-Headers"], h["Vary"]); got != want {
			t.Errorf("%s: got %s, want %s", asked, got, want)
		}
	}
}

func TestAnyHostAnswersForWhatNobodyHas(t *testing.T) {
	r := newRig(t, path{})
	r.deploy(say("own"))
	r.setPaths(Host{Name: "api.test", Paths: []Path{{Prefix: "/api", Alias: r.function("api")}}})
	r.setPaths(Host{Name: AnyHost, Except: []string{"*.*.example.com", "given.test"}, Paths: []Path{{Alias: r.function("any")}}})
	g := New(&r.table, r.pools)
	for _, host := range []string{"other.test", "127.0.0.1:8080", "www.example.com"} {
		r.expect(r.askVia(g, host), http.StatusOK, "any /")
	}
	for _, host := range []string{"gone.shop.example.com", "Given.test:80", InternalHost("api", "default"), InternalHost("gone", "shop")} {
		r.expect(r.askVia(g, host), http.StatusNotFound, errNoHost.Error())
	}
	r.expect(r.askVia(g, testHost), http.StatusOK, "own")
	r.expect(r.askVia(g, "api.test"), http.StatusNotFound, "no trigger has this path")
	r.expect(r.askVia(g.Internal().Handler("default", ""), "gone"), http.StatusNotFound, errNoHost.Error())
}

func TestARedirectComesBeforeThePassword(t *testing.T) {
	r := newRig(t, path{})
	alias := r.function("f")
	r.setPaths(Host{Name: testHost, Redirect: "https://a.test", Paths: []Path{{Prefix: "/secure", Alias: alias, Users: onlyAnn}, {Alias: alias, Plain: true}}})
	if got := r.dial().ask(head("GET /secure/x?y")); got.status != http.StatusMovedPermanently || got.header.Get("Location") != "https://a.test/secure/x?y" {
		t.Errorf("got %d %v", got.status, got.header)
	}
	r.expect(r.get("/x"), http.StatusOK, "f /x")
}

func TestAWaitingRequestStaysWithItsRulesFunction(t *testing.T) {
	r := newRig(t, path{})
	old := r.add("old", nil, manual)
	r.setPaths(Host{Name: testHost, Paths: []Path{{Prefix: "/a", Alias: r.lead("a", old)}, {Prefix: "/b", Alias: r.function("b")}}})
	waiting := r.begin(r.request(http.MethodGet, "/a/b", nil))
	old.awaitLoad(0, 1)
	r.function("a")
	r.pools.Remove(old.key)
	r.expect(<-waiting, http.StatusOK, "a /b")
}

func TestAPathFollowsTheSplitWithACookieOfItsOwn(t *testing.T) {
	r := newRig(t, path{})
	alias := InternalHost("f", "default")
	r.table.Set("f", []Host{{Name: alias, Internal: true, Sticky: time.Hour, Targets: []Target{{r.sayHeaders("a").key, 50}, {r.sayHeaders("b").key, 50}}}})
	r.setPaths(Host{Name: testHost, Paths: []Path{{Prefix: "/shop", Alias: alias}}})
	seen := map[string]bool{}
	for range 64 {
		got := r.get("/shop")
		cookie, err := http.ParseSetCookie(got.header.Get("Set-Cookie"))
		r.must(err)
		seen[got.body+cookie.Path] = true
	}
	if len(seen) != 2 || !seen["a/shop"] || !seen["b/shop"] {
		t.Errorf("saw %v", seen)
	}
}

// A tellingIntake answers with what it is given.
type tellingIntake struct{ Intake }

func (tellingIntake) Defer(w http.ResponseWriter, r *http.Request, to Async, path, location string) {
	fmt.Fprint(w, "deferred ", to.Queue, " ", path, " ", location, " ", r.Header.Get("Authorization"))
}

func (tellingIntake) Report(w http.ResponseWriter, _ *http.Request, queue, id string) {
	fmt.Fprint(w, "reported ", queue, " ", id)
}

func TestAsynchronousCallsThroughAPath(t *testing.T) {
	r := newRig(t, path{})
	alias := InternalHost("f", "default")
	r.table.Set("f", []Host{{Name: alias, Internal: true, Async: &Async{Queue: "q", Route: alias}}})
	r.setPaths(Host{Name: testHost, Paths: []Path{{Prefix: "/my jobs", Base: "/v1", Alias: alias, Users: onlyAnn}}})
	g := New(&r.table, r.pools)
	g.StoreIn(tellingIntake{})
	server := httptest.NewServer(g)
	defer server.Close()
	r.address = server.Listener.Addr().String()
	for request, want := range map[string]string{
		"POST /my%20jobs/new?a=b":        "deferred q /v1/new?a=b /my%20jobs/.rouse/calls/",
		"GET /my%20jobs/.rouse/calls/ID": "reported q ID",
	} {
		r.expect(r.dial().ask(head(request, "Prefer: respond-async")), http.StatusUnauthorized, "a user name and its password are needed")
		r.expect(r.dial().ask(head(request, "Prefer: respond-async", asAnn)), http.StatusOK, want)
		r.expect(r.dial().ask(head(request, "Prefer: respond-async", asAnn, "Connection: Upgrade", "Upgrade: h2c")), http.StatusOK, want)
	}
}
