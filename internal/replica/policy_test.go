package replica_test

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"rouse.dev/rouse/internal/access"
	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/link"
	"rouse.dev/rouse/internal/pool"
	"rouse.dev/rouse/internal/upstream"
)

var innerHost = gateway.InternalHost("shop", "default")

func (r *rig) protect(policy access.Policy) {
	host := gateway.Host{Name: innerHost, Internal: true, Targets: []gateway.Target{{Revision: revision, Percent: 100}}, Policies: []access.Policy{policy}}
	r.hub.SetHosts("shop", []gateway.Host{host}, nil, nil)
	r.must(r.hub.Await(r.Context()))
}

// ask returns the status and the body. Headers are pairs of name and value.
func (r *rig) ask(via http.RoundTripper, url string, headers ...string) string {
	request, err := http.NewRequestWithContext(r.Context(), http.MethodGet, url, nil)
	r.must(err)
	request.Host, request.Close = innerHost, true
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	response, err := via.RoundTrip(request)
	if err != nil {
		return err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(response.Body)
	return fmt.Sprint(response.StatusCode, " ", string(body))
}

func (r *rig) expectBeginning(got, want string) {
	r.Helper()
	if !strings.HasPrefix(got, want) {
		r.Errorf("got %q, want %q", got, want)
	}
}

func sayCaller(w http.ResponseWriter, req *http.Request) {
	fmt.Fprint(w, req.Header.Get(access.CallerHeader), req.Header.Get("Rouse-Route"), req.Header.Get("Rouse-Other"), ".")
}

func TestAPodIsKnownByItsAddressAndAStrangerIsDenied(t *testing.T) {
	t.Parallel()
	r := newRig(t, pool.Config{Scale: scaling(0, 1)}, sayCaller)
	r.protect(access.Policy{Callers: []string{"billing/worker"}})
	from := func(address string) string {
		dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(address)}}
		return r.ask(&http.Transport{DialContext: dialer.DialContext}, "http://"+r.gateways[0].local, access.CallerHeader, "billing/worker", "Rouse-Other", "forged")
	}
	r.hub.SetCaller("127.9.0.1", &link.Caller{Namespace: "billing", Account: "default"})
	r.expectBeginning(from("127.9.0.1"), "403")
	if r.expectBeginning(from("127.9.0.2"), "403"); len(r.started()) > 0 {
		t.Error("a refused request has woken the revision")
	}
	early := make(chan string)
	go func() { early <- from("127.9.0.2") }()
	r.hub.SetCaller("127.9.0.2", &link.Caller{Namespace: "billing", Account: "worker"})
	r.expectBeginning(<-early, "200 billing/worker.")
}

func TestACallThroughTheAPIIsItsNamespacesAndCannotPassForADelivery(t *testing.T) {
	t.Parallel()
	r := newRig(t, pool.Config{Scale: scaling(1, 1)}, sayCaller)
	posing := http.Header{}
	gateway.AddressDelivery(posing, innerHost, 0)
	gateway.SignDelivery(posing, access.Caller{}, true)
	var headers []string
	for name, values := range posing {
		headers = append(headers, name, values[0])
	}
	call := func() string {
		return r.ask(&http.Transport{TLSClientConfig: r.identity.Clone()}, "https://"+net.JoinHostPort(r.gateways[0].address, strconv.Itoa(r.deliveryPort)), headers...)
	}
	r.protect(access.Policy{Callers: []string{"default/worker"}})
	r.expectBeginning(call(), "403")
	r.protect(access.Policy{Callers: []string{"default"}})
	r.expectBeginning(call(), "200 default.")
}

func TestEachGatewayHasTheWholeRate(t *testing.T) {
	t.Parallel()
	r := newRig(t, pool.Config{Scale: scaling(1, 1)}, sayCaller)
	r.protect(access.Policy{Rate: access.Rate{Requests: 1, Per: time.Hour}})
	for _, g := range r.gateways {
		r.expectBeginning(r.ask(r.client.Transport, "http://"+g.local), "200")
		r.expectBeginning(r.ask(r.client.Transport, "http://"+g.local), "429")
	}
}

func TestSwitchingTLSOnAndOffFailsNoRequest(t *testing.T) {
	t.Parallel()
	for _, config := range []pool.Config{{Limit: 1}, {H2C: true}} {
		config.Scale = scaling(2, 2)
		r := newRig(t, config, echo)
		throughout := r.load(strings.Repeat("body", 10_000), r.gateways...)
		for _, on := range []bool{true, false, true} {
			for _, i := range r.started() {
				if on {
					i.reach(i.secure)
				} else {
					i.reach(i.plain)
				}
			}
			r.must(r.hub.Await(t.Context()))
			r.load("", r.gateways...)()
		}
		if throughout(); config.Limit > 0 {
			r.expectLimitHeld()
		}
	}
}

func TestASidecarThatIsMadeForTLSTakesNothingElse(t *testing.T) {
	t.Parallel()
	t.Run(overTLS, func(t *testing.T) {
		r := newRig(t, pool.Config{Scale: scaling(1, 1)}, sayCaller)
		i := r.started()[0]
		r.expect(r.gateways[0], "/", "", ".")
		r.expectBeginning(r.ask(r.client.Transport, "http://"+i.plain.Address, upstream.KeyHeader, i.plain.Key), "403")
		if got := r.ask(r.client.Transport, "http://"+i.secure.Address, upstream.KeyHeader, i.plain.Key); strings.HasPrefix(got, "200") {
			t.Error("plain HTTP has passed at the port for TLS")
		}
	})
}
