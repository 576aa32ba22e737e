package gateway

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"rouse.dev/rouse/internal/pool"
)

func TestHostsMatchWithoutPortOrCase(t *testing.T) {
	r := newRig(t, path{})
	r.deploy(func(w http.ResponseWriter, req *http.Request) { flush(w, req.Host) })
	ask := func(host string) answer { return r.dial().ask("GET / HTTP/1.1\r\nHost: " + host + "\r\n\r\n") }
	for _, host := range []string{testHost, testHost + ":8080", testHost + ".", "Hello.DEFAULT.example.com.:80"} {
		r.expect(ask(host), http.StatusOK, host)
	}
	for _, host := range []string{"", "hello", "x." + testHost, testHost + ".x", "127.0.0.1:8080", "[::1]"} {
		r.expect(ask(host), http.StatusNotFound, errNoHost.Error())
	}
	r.expect(r.dial().ask("GET http://"+testHost+"/ HTTP/1.1\r\nHost: other\r\n\r\n"), http.StatusOK, testHost)
}

func TestAHostBelongsToItsFirstOwner(t *testing.T) {
	var table Table
	find := func(name string) *Host {
		_, host := table.find(name, false)
		return host
	}
	first := []Host{{Name: "a"}, {Name: "b"}}
	table.Set("first", first)
	if taken := table.Set("second", []Host{{Name: "B"}, {Name: "c"}}); !slices.Equal(taken, []string{"b"}) {
		t.Errorf("taken: %v", taken)
	}
	table.Set("second", nil)
	if find("b") != &first[1] || find("c") != nil {
		t.Error("an owner that leaves must take its own hosts and no others")
	}
	table.Set("first", first[:1])
	if taken := table.Set("second", []Host{{Name: "b"}}); taken != nil || find("a") == nil {
		t.Errorf("after b was given up, taken: %v", taken)
	}
}

func TestASplitKeepsItsShares(t *testing.T) {
	shares := map[string]int{"none": 0, "canary": 1, "new": 29, "old": 70}
	var host Host
	for name, percent := range shares {
		host.Targets = append(host.Targets, Target{pool.Key{Name: name}, percent})
	}
	const perPercent = 10_000
	picks := map[string]int{}
	for range 100 * perPercent {
		picks[host.draw().Name]++
	}
	for name, percent := range shares {
		// Half a point is over ten standard deviations.
		if off := picks[name] - percent*perPercent; max(off, -off) > min(percent, 1)*perPercent/2 {
			t.Errorf("%s has %d%% and was picked %d times in a million", name, percent, picks[name])
		}
	}
}

func TestEachRequestOfAConnectionIsSplitAfresh(t *testing.T) {
	r := newRig(t, path{})
	blue, green := r.add("blue", say("blue")), r.add("green", say("green"))
	r.table.Set("hello", []Host{
		{Name: testHost, Targets: []Target{{blue.key, 50}, {green.key, 50}}},
		{Name: "green-" + testHost, Targets: []Target{{green.key, 100}}},
	})
	wire, seen := r.dial(), map[string]int{}
	for range 64 {
		seen[wire.ask(head("GET /")).body]++
		r.expect(wire.ask("GET / HTTP/1.1\r\nHost: green-"+testHost+"\r\n\r\n"), http.StatusOK, "green")
	}
	if len(seen) != 2 || seen["blue"]+seen["green"] != 64 {
		t.Errorf("answers: %v", seen)
	}
}

func TestAWaitingRequestFollowsItsHostWhenTheRevisionGoes(t *testing.T) {
	onEveryPath(t, func(r *rig) {
		old := r.deploy(nil, manual)
		waiting := r.begin(r.post("kept"))
		old.awaitLoad(0, 1)
		next := r.routeTo(r.add("hello-00002", echo))
		r.pools.Remove(old.key)
		r.expect(<-waiting, http.StatusOK, "kept")

		r.pools.Remove(next.key)
		r.expect(r.get("/"), http.StatusNotFound, pool.ErrClosed.Error())
	})
}

func TestConnectIsRefused(t *testing.T) {
	r := newRig(t, path{})
	r.deploy(say("reached"))
	r.expect(r.dial().ask(head("CONNECT "+testHost+":80")), http.StatusMethodNotAllowed, "CONNECT is not supported")
}

// HTTP/2 can carry these, and no client library sends them.
func TestAMalformedMethodOrHostIsRefused(t *testing.T) {
	r := newRig(t, path{})
	r.deploy(say("reached"))
	for method, host := range map[string]string{"GET /other": testHost, "GET": testHost + ":8 0"} {
		req, res := httptest.NewRequest(http.MethodGet, "/", nil), httptest.NewRecorder()
		req.Method, req.Host = method, host
		if New(&r.table, r.pools).ServeHTTP(res, req); res.Code != http.StatusBadRequest || res.Header().Get("Date") != "" {
			t.Errorf("%q at %q: got %d %q, want the gateway's own 400", method, host, res.Code, res.Body)
		}
	}
}
