// Package egress bounds where the server connects on a user's word, as to a trigger's sink or an image's registry.
package egress

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"syscall"
	"time"
)

// Dialer keeps users from the machine's cloud credentials.
var Dialer = dialer(func(to netip.AddrPort) error { return refuseMetadata(to.Addr()) })

// Confined returns a Dialer that also keeps them from the machine itself, but for some ports.
func Confined(ports []uint16) *net.Dialer {
	return dialer(func(to netip.AddrPort) error {
		own, err := IsOwn(to.Addr())
		if own && !slices.Contains(ports, to.Port()) {
			err = fmt.Errorf("that is the server's own machine: allow it with `rouse up --host-port %d`", to.Port())
		}
		return errors.Join(refuseMetadata(to.Addr()), err)
	})
}

// dialer checks the address that is dialed, so no name can lead around the check.
func dialer(check func(netip.AddrPort) error) *net.Dialer {
	return &net.Dialer{Timeout: 10 * time.Second, Control: func(_, address string, _ syscall.RawConn) error {
		to, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return check(to)
	}}
}

// Proxy goes with a dialer, which would see only the proxy's address.
func Proxy(request *http.Request) (*url.URL, error) {
	if to, err := netip.ParseAddr(request.URL.Hostname()); err == nil && IsMetadata(to) {
		return nil, refuseMetadata(to)
	}
	return http.ProxyFromEnvironment(request)
}

var awsMetadata6 = netip.MustParseAddr("fd00:ec2::254")

// IsMetadata reports whether a cloud may give out the machine's keys at an address.
func IsMetadata(address netip.Addr) bool {
	address = address.Unmap().WithZone("")
	return address.IsLinkLocalUnicast() || address == awsMetadata6
}

func refuseMetadata(address netip.Addr) error {
	if IsMetadata(address) {
		return errors.New("a link-local or metadata address may not be reached")
	}
	return nil
}

// IsOwn reports whether an address leads to this machine.
func IsOwn(address netip.Addr) (bool, error) {
	// With a zone, :: would not count as unspecified, and yet lead here.
	if address = address.Unmap().WithZone(""); address.IsLoopback() || address.IsUnspecified() {
		return true, nil
	}
	own, err := net.InterfaceAddrs()
	return slices.ContainsFunc(own, func(a net.Addr) bool {
		network, ok := a.(*net.IPNet)
		return ok && network.IP.Equal(address.AsSlice())
	}), err
}
