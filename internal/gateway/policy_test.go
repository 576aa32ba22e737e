package gateway

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"rouse.dev/rouse/internal/access"
	"rouse.dev/rouse/internal/pool"
	"rouse.dev/rouse/internal/testenv/issuer"
)

func tokensOf(i *issuer.Issuer) access.Policy {
	return access.Policy{Namespace: "default", Owner: "hello", JWT: &access.JWT{Issuer: i.URL, Audiences: []string{issuer.Audience}, Trusted: []string{i.Host}}}
}

var innerHost = InternalHost("hello", "default")

// protect gives a revision every kind of host.
func (r *rig) protect(v *revision, policies ...access.Policy) {
	host := Host{Targets: []Target{{v.key, 100}}, Tags: map[string]pool.Key{"beta": v.key}, Async: &Async{}, Policies: policies}
	public, inner := host, host
	public.Name, inner.Name, inner.Internal = testHost, innerHost, true
	r.table.Set("hello", []Host{
		public, inner, {Name: "mapped.example.org", Alias: innerHost}, {Name: AnyHost, Paths: []Path{{Alias: innerHost}}},
		{Name: "broker.example.org", Broker: "queue", Policies: policies},
	})
}

// A shelf is an Intake that counts.
type shelf struct{ requests atomic.Int32 }

func (s *shelf) Publish(w http.ResponseWriter, r *http.Request, _ string) {
	s.requests.Add(1)
	fmt.Fprint(w, "hello|", r.Header.Get(access.SubjectHeader), "|")
}
func (s *shelf) Defer(w http.ResponseWriter, r *http.Request, _ Async, _, _ string) {
	s.Publish(w, r, "")
}
func (s *shelf) Report(w http.ResponseWriter, r *http.Request, _, _ string) { s.Publish(w, r, "") }

func (r *rig) expectAsleep(v *revision) {
	r.Helper()
	v.mu.Lock()
	defer v.mu.Unlock()
	if len(v.instances) > 0 {
		r.Error("a refused request has woken the revision")
	}
}

func (r *rig) expectStatus(what string, got answer, want int) {
	r.Helper()
	if got.status != want {
		r.Errorf("%s: got %+v, want %d", what, got, want)
	}
}

func TestEveryWayInAsksForTheTokenAndARefusalWakesAndStoresNothing(t *testing.T) {
	r, provider, stored := newRig(t, path{}), issuer.New(t, "127.0.0.1"), new(shelf)
	v := r.sayHeaders("hello", access.SubjectHeader, access.CallerHeader)
	r.protect(v, tokensOf(provider))
	g := New(&r.table, r.pools)
	g.StoreIn(stored)
	ways := []struct {
		via     http.Handler
		host    string
		headers []string
	}{
		{g, testHost, nil}, {g, testHost, []string{tagHeader, "beta"}}, {g, testHost, []string{"Prefer", "respond-async"}},
		{g, "mapped.example.org", nil}, {g, "any.example.org", nil}, {g, "any.example.org", []string{"Prefer", "respond-async"}},
		{g, "broker.example.org", nil}, {g.Internal().Handler("default", "default"), "hello", nil},
	}
	forged := []string{access.SubjectHeader, "root", access.CallerHeader, "default", senderHeader, acceptedCall, "Connection", access.SubjectHeader}
	for _, way := range ways {
		if got := r.askVia(way.via, way.host, append(way.headers, forged...)...); got.status != 401 || got.header.Get("WWW-Authenticate") != "Bearer" {
			t.Errorf("%s with %q: got %+v", way.host, way.headers, got)
		}
	}
	if r.expectAsleep(v); stored.requests.Load()+provider.Fetches.Load() > 0 {
		t.Error("a request with no token has been stored, or has had the keys fetched")
	}
	for _, way := range ways {
		r.expect(r.askVia(way.via, way.host, append(append(way.headers, forged...), "Authorization", provider.Bearer(nil))...), 200, "hello|alice|")
	}
	r.protect(v)
	r.expect(r.askVia(g, testHost, forged[:4]...), 200, "hello||")
}

func TestKeysThatCannotBeHadDenyAndSayNothing(t *testing.T) {
	r, provider := newRig(t, path{}), issuer.New(t, "127.0.0.1")
	provider.Intercept(say("a secret"))
	v := r.sayHeaders("hello")
	r.protect(v, tokensOf(provider))
	r.expect(r.askVia(New(&r.table, r.pools), testHost, "Authorization", provider.Bearer(nil)), 503, "the token cannot be checked now: try again later")
	r.expectAsleep(v)
}

func TestAllHostsShareOneRateAndEveryPolicyCounts(t *testing.T) {
	r := newRig(t, path{})
	v, g := r.sayHeaders("hello", access.CallerHeader), New(&r.table, r.pools)
	limited := access.Policy{Owner: "hello", Rate: access.Rate{Requests: 3, Per: time.Hour}}
	r.protect(v, limited, access.Policy{Owner: "other", Callers: []string{"shop/till"}})
	r.expectStatus("the world", r.askVia(g, testHost), 403)
	r.expectStatus("another account", r.askVia(g.Internal().Handler("shop", "default"), innerHost), 403)
	r.expectAsleep(v)
	r.expect(r.askVia(g.Internal().Handler("shop", "till"), innerHost), 200, "hello|shop/till")
	r.protect(v, limited)
	r.expect(r.askVia(g, testHost), 200, "hello|")
	r.expect(r.askVia(g, "mapped.example.org"), 200, "hello|")
	if got := r.askVia(g, "any.example.org"); got.status != 429 || got.header.Get("Retry-After") == "" {
		t.Errorf("past the limit: got %+v", got)
	}
}

func TestACallerIsLookedUpOnlyWhereItMatters(t *testing.T) {
	r := newRig(t, path{})
	v := r.sayHeaders("hello")
	var asked atomic.Int32
	inside := New(&r.table, r.pools).Internal().ByAddress(func(*http.Request) access.Caller {
		asked.Add(1)
		return access.Caller{}
	})
	r.protect(v, access.Policy{Rate: access.Rate{Requests: 1, Per: time.Second}})
	r.expect(r.askVia(inside, innerHost), 200, "hello")
	r.protect(v, access.Policy{Callers: []string{"default", noNamespace}})
	if r.expectStatus("a stranger", r.askVia(inside, innerHost), 403); asked.Load() != 1 {
		t.Errorf("the caller was looked up %d times", asked.Load())
	}
}

func TestAWaitingRequestMeetsThePolicyOfWhereItIsRoutedNext(t *testing.T) {
	once := access.Policy{Rate: access.Rate{Requests: 1, Per: time.Hour}}
	provider := issuer.New(t, "127.0.0.1")
	for name, c := range map[string]struct {
		before, after []access.Policy
		status        int
		body          string
	}{
		"a new one":           {nil, []access.Policy{{Callers: []string{"shop"}}}, 403, "the service's policy does not list this caller"},
		"the same, unchanged": {[]access.Policy{once, tokensOf(provider)}, []access.Policy{once, tokensOf(provider)}, 200, "next|alice"},
		"none any more":       {[]access.Policy{tokensOf(provider)}, nil, 200, "next|"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, path{})
			old, next, req := r.add("old", nil, manual), r.sayHeaders("next", access.SubjectHeader), r.post("")
			r.protect(old, c.before...)
			req.Header.Set("Authorization", provider.Bearer(nil))
			waiting := r.begin(req)
			old.awaitLoad(0, 1)
			r.protect(next, c.after...)
			r.pools.Remove(old.key)
			if r.expect(<-waiting, c.status, c.body); c.status != 200 {
				r.expectAsleep(next)
			}
		})
	}
}

func TestADeliveryIsJudgedAsItsTriggerAndWaitsOutWhatWillPass(t *testing.T) {
	r, provider := newRig(t, path{}), issuer.New(t, "127.0.0.1")
	v, g := r.sayHeaders("hello", access.SubjectHeader, access.CallerHeader, senderHeader), New(&r.table, r.pools)
	deliver := func(namespace string, accepted bool) answer {
		header := http.Header{}
		SignDelivery(header, access.Caller{Namespace: namespace, Name: "trigger/orders"}, accepted)
		return r.askVia(g.Deliveries(), "any", routeHeader, innerHost, senderHeader, header.Get(senderHeader), access.SubjectHeader, "stored")
	}
	expectRefusal := func(got answer, status int, waits bool) {
		t.Helper()
		if got.status != status || Unseen(got.header) != waits {
			t.Errorf("got %+v, want %d", got, status)
		}
	}
	r.protect(v, access.Policy{Broken: true})
	expectRefusal(deliver("default", false), 503, true)
	policy := tokensOf(provider)
	policy.Rate = access.Rate{Requests: 1, Per: time.Hour}
	r.protect(v, policy)
	expectRefusal(deliver("elsewhere", false), 401, false)
	r.expectAsleep(v)
	r.expect(deliver("default", false), 200, "hello||default/trigger/orders|")
	expectRefusal(deliver("default", false), 429, true)
	r.expect(deliver("default", true), 200, "hello|stored||")
}
