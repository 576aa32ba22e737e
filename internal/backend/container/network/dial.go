//go:build linux

package network

import (
	"cmp"
	"context"
	"net"
	"net/netip"
	"strings"
)

// DialContext makes a TCP connection as a program in the namespace would, which must be served.
func (n *Namespace) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	if !strings.HasPrefix(network, "tcp") {
		return nil, net.UnknownNetworkError(network)
	}
	host, service, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	port, err := net.DefaultResolver.LookupPort(ctx, network, service)
	if err != nil {
		return nil, err
	}
	addresses, first := n.resolve(ctx, host)
	for _, to := range addresses {
		conn, err := n.dial(ctx, netip.AddrPortFrom(to.Unmap(), uint16(port)))
		if err == nil {
			return conn, nil
		}
		first = cmp.Or(first, err)
	}
	return nil, first
}

// resolve gives the answers of the namespace's name server, with its search list.
func (n *Namespace) resolve(ctx context.Context, host string) ([]netip.Addr, error) {
	r, name := resolver{host: n.host, internal: n.internal}, strings.ToLower(strings.TrimSuffix(host, "."))
	const services = ".svc." + ClusterDomain
	for _, suffix := range []string{"." + n.member + services, services, "." + ClusterDomain, ""} {
		if address, _ := r.lookup(name + suffix); address.IsValid() {
			return []netip.Addr{address}, nil
		}
	}
	if _, own := r.lookup(name); own {
		return nil, &net.DNSError{Err: "no such host", Name: host, IsNotFound: true}
	}
	return net.DefaultResolver.LookupNetIP(ctx, "ip4", host)
}
