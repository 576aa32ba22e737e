//go:build linux

package network

import (
	"errors"
	"fmt"
	"net"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"
)

const (
	linkPrefix = "rouse"
	innerLink  = "eth0"
	defaultMTU = 1500
)

// attach joins a namespace to the host with a veth pair and a route to one address. The kernel
// refuses a name or a route that exists, and so keeps the books, also between two servers.
func (n *Namespace) attach() error {
	for range 1 << (32 - n.host.options.Subnet.Bits()) {
		n.Address = n.host.nextAddress()
		err := n.addOuterLink()
		if !errors.Is(err, unix.EEXIST) {
			return err
		}
		n.detach()
	}
	return fmt.Errorf("every address of %s is in use: give `rouse up` a larger --subnet", n.host.options.Subnet)
}

func (n *Namespace) addOuterLink() error {
	octets := n.Address.As4()
	attrs := netlink.NewLinkAttrs()
	attrs.Name, attrs.MTU, attrs.Flags = fmt.Sprintf("%s%x", n.host.prefix, octets[2:]), uplinkMTU(), net.FlagUp
	// udev replaces an address that the kernel has drawn, perhaps after the instance has learnt it.
	attrs.HardwareAddr = append(net.HardwareAddr{2, 0}, octets[:]...)
	link := netlink.NewVeth(attrs)
	link.PeerName, link.PeerNamespace = innerLink, netlink.NsFd(n.handle)
	if err := netlink.LinkAdd(link); err != nil {
		return fmt.Errorf("adding the link %s: %w", attrs.Name, err)
	}
	n.link = link
	if err := netlink.AddrAdd(link, &netlink.Addr{IPNet: single(n.host.router)}); err != nil {
		return fmt.Errorf("addressing the link %s: %w", attrs.Name, err)
	}
	return netlink.RouteAdd(&netlink.Route{LinkIndex: link.Index, Dst: single(n.Address), Scope: netlink.SCOPE_LINK})
}

// configureInside runs in the namespace.
func (n *Namespace) configureInside() error {
	var link netlink.Link
	for _, want := range []struct {
		name    string
		address netip.Addr
	}{{"lo", n.host.reserved}, {"lo", n.host.machine}, {"lo", n.host.api}, {innerLink, n.Address}} {
		var err error
		if link, err = netlink.LinkByName(want.name); err != nil {
			return err
		}
		if err := errors.Join(netlink.LinkSetUp(link), netlink.AddrAdd(link, &netlink.Addr{IPNet: single(want.address)})); err != nil {
			return fmt.Errorf("setting up %s: %w", want.name, err)
		}
	}
	return netlink.RouteAdd(&netlink.Route{LinkIndex: link.Attrs().Index, Gw: n.host.router.AsSlice(), Flags: int(netlink.FLAG_ONLINK)})
}

// detach does not leave the link to the namespace's end, which the kernel gets to later.
func (n *Namespace) detach() {
	if n.link != nil {
		_ = netlink.LinkDel(n.link)
		n.link = nil
	}
}

// uplinkMTU keeps an instance from announcing segments larger than the way out carries, as on
// Google's cloud or behind a tunnel.
func uplinkMTU() int {
	routes, _ := netlink.RouteListFiltered(netlink.FAMILY_V4, &netlink.Route{}, netlink.RT_FILTER_DST)
	for _, route := range routes {
		if link, err := netlink.LinkByIndex(route.LinkIndex); err == nil {
			return min(link.Attrs().MTU, defaultMTU)
		}
	}
	return defaultMTU
}

func single(address netip.Addr) *net.IPNet {
	return netlink.NewIPNet(address.AsSlice())
}
