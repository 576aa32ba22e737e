package access

import (
	"fmt"
	"net/http"
	"os"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"rouse.dev/rouse/internal/testenv/issuer"
)

func TestMain(m *testing.M) {
	_ = os.Setenv("NO_PROXY", "*") // or made-up names would go to the machine's proxy
	os.Exit(m.Run())
}

// A rig is a gate whose clock stands until it is moved, and a policy that asks for the tokens of its issuer.
type rig struct {
	testing.TB
	Gate
	issuer *issuer.Issuer
	policy Policy
	clock  atomic.Int64
}

func newRig(t testing.TB) *rig {
	r := &rig{TB: t, issuer: issuer.New(t, "127.0.0.1")}
	r.clock.Store(time.Now().Truncate(time.Second).UnixNano())
	r.now = func() time.Time { return time.Unix(0, r.clock.Load()) }
	r.policy = Policy{Namespace: "shop", Owner: "Service/till", JWT: &JWT{Issuer: r.issuer.URL, Audiences: []string{"other", issuer.Audience}, Trusted: []string{r.issuer.Host}}}
	return r
}

func (r *rig) pass(d time.Duration) { r.clock.Add(int64(d)) }

func (r *rig) admit(who Caller, header http.Header) (response http.Header, _ *Refusal) {
	response = http.Header{}
	return response, r.Admit(&http.Request{Header: header}, response, []Policy{r.policy}, who)
}

func (r *rig) expect(what, authorization string, want *Refusal) {
	r.Helper()
	if _, got := r.admit(Caller{}, http.Header{"Authorization": {authorization}}); got != want {
		r.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func (r *rig) expectFetches(want int32) {
	r.Helper()
	if got := r.issuer.Fetches.Load(); got != want {
		r.Errorf("the keys were fetched %d times, want %d", got, want)
	}
}

func TestWhoMayCall(t *testing.T) {
	r := newRig(t)
	token, list := r.policy.JWT, []string{"web", "billing/worker", "ops/trigger/audit"}
	for _, c := range []struct {
		callers []string
		token   *JWT
		who     Caller
		want    *Refusal
	}{
		{list, nil, Caller{"web", "default"}, nil},
		{list, nil, Caller{"web", ""}, nil},
		{list, nil, Caller{"web", "pingsource/tick"}, nil},
		{list, nil, Caller{"billing", "worker"}, nil},
		{list, nil, Caller{"ops", "trigger/audit"}, nil},
		{list, nil, Caller{}, errStranger},
		{list, nil, Caller{"shop", "default"}, errStranger},
		{list, nil, Caller{"shop", "trigger/own"}, errStranger},
		{list, nil, Caller{"webs", "default"}, errStranger},
		{list, nil, Caller{"billing", ""}, errStranger},
		{list, nil, Caller{"billing", "default"}, errStranger},
		{list, nil, Caller{"billing", "trigger/worker"}, errStranger},
		{list, nil, Caller{"ops", "trigger"}, errStranger},
		{list, nil, Caller{"ops", "pingsource/audit"}, errStranger},
		{nil, token, Caller{"shop", "trigger/own"}, nil},
		{nil, token, Caller{"shop", "default"}, errNoToken},
		{nil, token, Caller{"ops", "trigger/audit"}, errNoToken},
		{list, token, Caller{"ops", "trigger/audit"}, nil},
		{list, token, Caller{"billing", "worker"}, errNoToken},
	} {
		r.policy.Callers, r.policy.JWT = c.callers, c.token
		header := http.Header{}
		if _, got := r.admit(c.who, header); got != c.want || got == nil && header.Get(CallerHeader) != c.who.String() {
			t.Errorf("%q with the list %v, asked for a token %v: got %v and %v, want %v", c.who, c.callers, c.token != nil, got, header, c.want)
		}
	}
	r.policy = Policy{Namespace: "shop", Broken: true}
	if _, got := r.admit(Caller{"shop", "trigger/own"}, http.Header{}); got != errBroken {
		t.Errorf("a broken policy: got %v", got)
	}
	r.expectFetches(0)
}

func TestAClientCanNeitherForgeNorDropItsIdentity(t *testing.T) {
	r := newRig(t)
	token := r.issuer.Bearer(map[string]any{"sub": "auth0|zoë 100%\r\nRouse-Caller: admin"})
	header := http.Header{
		"Authorization": {token}, "Connection": {"rouse-subject, close"},
		SubjectHeader: {"root"}, CallerHeader: {"kube-system"}, "Rouse_subject": {"root"}, "Rouse.caller": {"kube-system"},
	}
	want := http.Header{"Authorization": {token}, "Connection": {" close"}, SubjectHeader: {"auth0|zo%C3%AB%20100%25%0D%0ARouse-Caller:%20admin"}}
	if _, refusal := r.admit(Caller{}, header); refusal != nil || fmt.Sprint(header) != fmt.Sprint(want) {
		t.Errorf("got %v and %v", refusal, header)
	}
}

func TestTheRateIsKeptAndSaysWhenToComeBack(t *testing.T) {
	r := newRig(t)
	r.policy.Rate = Rate{3, time.Minute}
	token := r.issuer.Bearer(nil)
	expectFull := func(retry string) {
		t.Helper()
		if response, got := r.admit(Caller{}, http.Header{"Authorization": {token}}); got != errTooMany || response.Get("Retry-After") != retry {
			t.Errorf("got %v with %v, want to come back in %s s", got, response, retry)
		}
	}
	for range 3 {
		r.expect("a stranger, who does not count", "", errNoToken)
		r.expect("within the rate", token, nil)
	}
	expectFull("20")
	r.pass(19500 * time.Millisecond)
	expectFull("1")
	r.pass(501 * time.Millisecond)
	r.expect("when it was told to", token, nil)
	expectFull("20")

	r.pass(time.Hour)
	for range 3 {
		r.expect("after a pause", token, nil)
	}
	expectFull("20")
	r.policy.Namespace = "another"
	r.expect("another service of the name", token, nil)
}

func TestWhatIsUnusedForAnHourIsForgotten(t *testing.T) {
	r := newRig(t)
	r.policy = Policy{Rate: Rate{1, MaxPeriod}}
	use := func(owner string, want *Refusal) {
		t.Helper()
		r.policy.Owner = owner
		r.expect(owner, "", want)
	}
	for i := range 10 {
		use(strconv.Itoa(i), nil)
	}
	r.pass(MaxPeriod - time.Second)
	use("new", nil)
	use("0", errTooMany)
	r.pass(2 * time.Minute)
	if use("newer", nil); len(r.buckets.entries) != 3 {
		t.Errorf("%d buckets are kept, want 3", len(r.buckets.entries))
	}
}
