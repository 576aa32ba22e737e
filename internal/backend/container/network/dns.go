//go:build linux

package network

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"strings"
	"time"

	"github.com/miekg/dns"
)

const (
	hostResolvConf = "/etc/resolv.conf"
	// maxQueries bounds what one instance has under way at the host's name servers.
	maxQueries   = 256
	queryTimeout = 2 * time.Second
	ownTTL       = 30
)

// A resolver answers for Rouse's own names and asks the host's name servers for the rest. It asks
// from the host's network, so one on the host's loopback, such as systemd's, serves as well.
type resolver struct {
	ctx      context.Context
	host     *Host
	internal Internal
	pending  chan struct{}
}

func newResolver(ctx context.Context, host *Host, internal Internal) *resolver {
	return &resolver{ctx, host, internal, make(chan struct{}, maxQueries)}
}

// SearchDomains returns the host's search list.
func SearchDomains() []string {
	config, err := dns.ClientConfigFromFile(hostResolvConf)
	if err != nil {
		return nil
	}
	return config.Search
}

// ServeDNS gets at most one question: the server refuses a query whose header counts any other number.
func (r *resolver) ServeDNS(w dns.ResponseWriter, query *dns.Msg) {
	if len(query.Question) == 0 {
		_ = w.WriteMsg(new(dns.Msg).SetRcodeFormatError(query))
		return
	}
	reply := r.answer(query)
	if reply == nil {
		reply = r.forward(w.LocalAddr().Network(), query)
	}
	reply.Compress = true // or it may outgrow the size that the client can take
	_ = w.WriteMsg(reply)
}

// lookup gives no address for a name that is Rouse's and does not exist.
func (r *resolver) lookup(name string) (address netip.Addr, own bool) {
	switch {
	case name == HostName:
		return r.host.machine, true
	case name == "kubernetes.default.svc."+ClusterDomain && r.host.options.API != "":
		return r.host.api, true
	case !dns.IsSubDomain(ClusterDomain+".", name+"."):
		return netip.Addr{}, false
	case r.internal != nil && r.internal.Has(name):
		return r.host.reserved, true
	}
	return netip.Addr{}, true
}

// answer returns nil for a name that is not Rouse's.
func (r *resolver) answer(query *dns.Msg) *dns.Msg {
	question := query.Question[0]
	address, own := r.lookup(strings.ToLower(strings.TrimSuffix(question.Name, ".")))
	if !own {
		return nil
	}
	reply := new(dns.Msg).SetReply(query)
	reply.Authoritative, reply.RecursionAvailable = true, true
	if !address.IsValid() {
		reply.Rcode = dns.RcodeNameError
	} else if question.Qtype == dns.TypeA {
		header := dns.RR_Header{Name: question.Name, Rrtype: dns.TypeA, Class: dns.ClassINET, Ttl: ownTTL}
		reply.Answer = []dns.RR{&dns.A{Hdr: header, A: address.AsSlice()}}
	}
	return reply
}

func (r *resolver) forward(network string, query *dns.Msg) *dns.Msg {
	failure := new(dns.Msg).SetRcode(query, dns.RcodeServerFailure)
	select {
	case r.pending <- struct{}{}:
		defer func() { <-r.pending }()
	default:
		return failure
	}
	// Read each time, since the file changes with the host's network.
	config, err := dns.ClientConfigFromFile(hostResolvConf)
	if err != nil {
		return failure
	}
	for _, server := range config.Servers {
		reply, err := r.ask(network, net.JoinHostPort(server, config.Port), query)
		if err == nil && reply.Rcode != dns.RcodeServerFailure && reply.Rcode != dns.RcodeRefused {
			return reply
		}
	}
	return failure
}

func (r *resolver) ask(network, server string, query *dns.Msg) (*dns.Msg, error) {
	client := dns.Client{Net: network, Timeout: queryTimeout}
	conn, err := client.DialContext(r.ctx, server)
	if err != nil {
		return nil, fmt.Errorf("asking %s: %w", server, err)
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(r.ctx, func() { _ = conn.Close() })()
	reply, _, err := client.ExchangeWithConn(query, conn)
	return reply, err
}
