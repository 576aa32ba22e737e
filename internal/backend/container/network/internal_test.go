//go:build linux

package network

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/miekg/dns"
)

// oneService knows a single name.
type oneService struct{ Internal }

func (oneService) Has(host string) bool { return host == "cart.shop.svc.cluster.local" }

func TestOwnNamesAreNeverForwarded(t *testing.T) {
	host := &Host{reserved: netip.MustParseAddr("10.0.0.2"), machine: netip.MustParseAddr("10.0.0.3")}
	for _, c := range []struct {
		internal Internal
		name     string
		kind     uint16
		want     string
	}{
		{oneService{}, "Cart.shop.SVC.cluster.local.", dns.TypeA, "NOERROR 10.0.0.2"},
		{oneService{}, "cart.shop.svc.cluster.local.", dns.TypeAAAA, "NOERROR"},
		{oneService{}, "cart.other.svc.cluster.local.", dns.TypeA, "NXDOMAIN"},
		{oneService{}, "cluster.local.", dns.TypeA, "NXDOMAIN"},
		{oneService{}, "mycluster.local.", dns.TypeA, "forwarded"},
		{oneService{}, ".", dns.TypeNS, "forwarded"},
		{nil, "cart.shop.svc.cluster.local.", dns.TypeA, "NXDOMAIN"},
		{nil, "host.rouse.internal.", dns.TypeA, "NOERROR 10.0.0.3"},
	} {
		got := "forwarded"
		if reply := newResolver(t.Context(), host, c.internal).answer(new(dns.Msg).SetQuestion(c.name, c.kind)); reply != nil {
			got = dns.RcodeToString[reply.Rcode]
			for _, record := range reply.Answer {
				got += " " + record.(*dns.A).A.String()
			}
		}
		if got != c.want {
			t.Errorf("%s %s: got %q, want %q", dns.TypeToString[c.kind], c.name, got, c.want)
		}
	}
}

func TestATunnelKnowsItsCallerAndEndsWithIt(t *testing.T) {
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			fmt.Fprint(conn, r.RemoteAddr)
		}
		stop()
	})}
	done := make(chan struct{})
	go func() {
		defer close(done)
		serveInternal(ctx, server, listener, netip.MustParseAddr("10.0.0.7"))
	}()
	conn, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprint(conn, "GET / HTTP/1.1\r\nHost: cart\r\n\r\n")
	caller, err := io.ReadAll(conn)
	if err = errors.Join(err, conn.Close()); err != nil || !strings.HasPrefix(string(caller), "10.0.0.7:") {
		t.Errorf("the caller is %q, %v; want the instance's address", caller, err)
	}
	_ = listener.Close()
	<-done
}
