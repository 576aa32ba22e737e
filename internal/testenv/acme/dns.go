package acme

import (
	"net"
	"net/netip"
	"testing"

	"github.com/miekg/dns"

	"rouse.dev/rouse/internal/testenv"
)

// resolveTo runs a DNS server that gives every name one address, and returns where it listens.
func resolveTo(t testing.TB, address string) string {
	t.Helper()
	ip, err := netip.ParseAddr(address)
	testenv.Must(t, err)
	answer := dns.HandlerFunc(func(w dns.ResponseWriter, query *dns.Msg) {
		reply := new(dns.Msg).SetReply(query)
		reply.Authoritative, reply.Compress = true, true // a long name fits a datagram only once
		for _, q := range query.Question {
			header := dns.RR_Header{Name: q.Name, Rrtype: q.Qtype, Class: dns.ClassINET}
			switch {
			case q.Qtype == dns.TypeA && ip.Is4():
				reply.Answer = append(reply.Answer, &dns.A{Hdr: header, A: ip.AsSlice()})
			case q.Qtype == dns.TypeAAAA && ip.Is6():
				reply.Answer = append(reply.Answer, &dns.AAAA{Hdr: header, AAAA: ip.AsSlice()})
			}
		}
		_ = w.WriteMsg(reply)
	})

	// Some versions of pebble ask over UDP and some over TCP, so the port must be free for both.
	for range 20 {
		var tcp net.Listener
		tcp, err = net.Listen("tcp", "127.0.0.1:0")
		testenv.Must(t, err)
		var udp net.PacketConn
		if udp, err = net.ListenPacket("udp", tcp.Addr().String()); err != nil {
			_ = tcp.Close()
			continue
		}
		serve(t, &dns.Server{Listener: tcp, Handler: answer})
		serve(t, &dns.Server{PacketConn: udp, Handler: answer})
		return tcp.Addr().String()
	}
	t.Fatal(err)
	return ""
}

func serve(t testing.TB, server *dns.Server) {
	t.Helper()
	started, ended := make(chan struct{}), make(chan error, 1)
	server.NotifyStartedFunc = func() { close(started) }
	go func() { ended <- server.ActivateAndServe() }()
	select {
	case <-started:
	case err := <-ended:
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = server.Shutdown()
		<-ended
	})
}
