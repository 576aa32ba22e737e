//go:build linux

package network

import (
	"net/netip"
	"slices"

	"github.com/google/nftables"
	"github.com/google/nftables/expr"
	"golang.org/x/sys/unix"
)

// A portMapping leads calls to a known port of an address to the hidden one that Rouse has bound.
type portMapping struct {
	address       netip.Addr
	known, hidden uint16
}

// carrier begins the loopback addresses whose last two octets hold a port.
var carrier = []byte{127, 82}

// carry turns a packet's two ports into the carrier of the second.
var carry = clause{&expr.Bitwise{SourceRegister: 1, DestRegister: 1, Len: 4, Mask: []byte{0, 0, 255, 255}, Xor: slices.Concat(carrier, []byte{0, 0})}}

// mapPorts runs in a namespace. It rewrites ports both ways with no connection tracking, which would
// tax every request on the loopback. The first mapping is for DNS, and so for UDP too.
//
// If gateway is not nil, it also gets the calls to every other TCP port of its address. Such a call
// comes from a carrier address, so that its answers say which port they must seem to come from.
func mapPorts(mappings []portMapping, gateway *portMapping) error {
	conn := new(nftables.Conn)
	table := conn.AddTable(&nftables.Table{Family: nftables.TableFamilyINet, Name: "rouse"})
	rule := addChain(conn, table, "output", nftables.ChainHookOutput)
	answers := func(protocol byte, m portMapping) {
		rule(address(sourceAddress, m.address.AsSlice()...), port(protocol, sourcePort, m.hidden), setPort(protocol, sourcePort, m.known), accept)
	}
	calls := func(protocol byte, m portMapping) {
		rule(address(destinationAddress, m.address.AsSlice()...), port(protocol, destinationPort, m.known), setPort(protocol, destinationPort, m.hidden), accept)
	}
	if gateway != nil {
		rule(address(destinationAddress, carrier...), address(sourceAddress, gateway.address.AsSlice()...), port(unix.IPPROTO_TCP, sourcePort, gateway.hidden),
			load(expr.PayloadBaseNetworkHeader, destinationAddress+2, 2), storePort(unix.IPPROTO_TCP, sourcePort),
			value(gateway.address.AsSlice()...), storeAddress(destinationAddress), accept)
	}
	// Answers come first: a client's own port may happen to be a known one.
	for _, rewrite := range []func(byte, portMapping){answers, calls} {
		rewrite(unix.IPPROTO_UDP, mappings[0])
		for _, m := range mappings {
			rewrite(unix.IPPROTO_TCP, m)
		}
	}
	if gateway != nil {
		rule(address(destinationAddress, gateway.address.AsSlice()...), address(sourceAddress, gateway.address.AsSlice()...), meta(expr.MetaKeyL4PROTO, unix.IPPROTO_TCP),
			load(expr.PayloadBaseTransportHeader, sourcePort, 4), carry, storeAddress(sourceAddress), setPort(unix.IPPROTO_TCP, destinationPort, gateway.hidden), accept)
	}
	return conn.Flush()
}
