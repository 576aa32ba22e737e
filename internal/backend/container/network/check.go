//go:build linux

package network

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/vishvananda/netlink"
)

// CheckSubnet refuses a range whose addresses already lead somewhere. Wider routes, such as a VPN's
// 10.0.0.0/8, are let be, unless they are for a network that the machine is on.
func CheckSubnet(subnet netip.Prefix) error {
	if bits := subnet.Bits(); !subnet.Addr().Is4() || bits < 16 || bits > 24 {
		return fmt.Errorf("the subnet %s will not do: give an IPv4 range from /16 to /24", subnet)
	}
	routes, err := netlink.RouteList(nil, netlink.FAMILY_V4)
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return fmt.Errorf("listing routes: %w", err)
	}
	for _, route := range routes {
		dst, err := netip.ParsePrefix(route.Dst.String())
		if err != nil || !dst.Overlaps(subnet) || (dst.Bits() < subnet.Bits() && route.Src == nil) || dst.Bits() == 0 {
			continue
		}
		if link, err := netlink.LinkByIndex(route.LinkIndex); err == nil && !strings.HasPrefix(link.Attrs().Name, linkPrefix) {
			return fmt.Errorf("the subnet %s overlaps %s on %s: choose a free range with --subnet", subnet, dst, link.Attrs().Name)
		}
	}
	return nil
}

// TryKernel makes a link and the firewall's table, and leaves them. The calling thread must be in a
// network namespace that is thrown away.
func TryKernel() error {
	attrs := netlink.NewLinkAttrs()
	attrs.Name = linkPrefix + "-trial"
	link := netlink.NewVeth(attrs)
	link.PeerName = innerLink
	if err := netlink.LinkAdd(link); err != nil {
		return fmt.Errorf("cannot make a pair of links (%w): use a kernel with the module veth", err)
	}
	if err := (firewall{table: "rouse-trial", links: linkPrefix}).ensureTable(); err != nil {
		return noFirewall(err)
	}
	return nil
}

func noFirewall(err error) error {
	return fmt.Errorf("cannot set up the firewall, which needs a kernel with nftables and NAT: %w", err)
}
