//go:build linux

// Package network gives each instance a network namespace.
//
// Nothing reaches an instance over its link, which carries outbound traffic only. Rouse dials the
// program from inside the namespace, and listens there too: on a reserved address for DNS and calls
// to services, on a second one for the host's ports, and on a third for the API.
package network

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
)

// HostName is how an instance names the machine that it runs on.
const HostName = "host.rouse.internal"

// upkeepInterval is how soon the firewall is put right after another program has changed it.
const upkeepInterval = 5 * time.Second

// Options describe the network of one server.
type Options struct {
	// ID tells this server's links and rules from those of another on the machine. It has 4 characters.
	ID string
	// Subnet holds the instances' addresses. It is IPv4, from /16 to /24.
	Subnet netip.Prefix
	// HostPorts are the TCP ports on the host's loopback that instances reach at HostName.
	HostPorts []uint16
	// Gateway is where the gateway listens, which an instance may call as anyone may.
	Gateway []netip.AddrPort
	// API, if not empty, is the host's address of what instances reach at APIAddress.
	API string
}

// A Host is the machine's side of the instances' network.
type Host struct {
	options  Options
	prefix   string // of link names
	router   netip.Addr
	reserved netip.Addr
	machine  netip.Addr
	api      netip.Addr
	home     netns.NsHandle
	firewall firewall

	stop   context.CancelFunc
	upkeep sync.WaitGroup

	watchers atomic.Int32 // calls of AwaitPort

	mu   sync.Mutex
	last netip.Addr // addresses are used in turn, so that no instance inherits another's connections
}

// Open removes the links of an earlier run, and lets instances reach the world.
func Open(options Options) (*Host, error) {
	options.Subnet = options.Subnet.Masked()
	if err := CheckSubnet(options.Subnet); err != nil {
		return nil, err
	}
	if len(options.HostPorts) > maxHostPorts {
		return nil, fmt.Errorf("%d host ports are too many: list at most %d", len(options.HostPorts), maxHostPorts)
	}
	h := &Host{options: options, prefix: linkPrefix + options.ID, router: options.Subnet.Addr().Next()}
	h.reserved = h.router.Next()
	h.machine = h.reserved.Next()
	h.api = APIAddress(options.Subnet).Addr()
	h.last = h.api
	h.firewall = firewall{table: "rouse-" + options.ID, links: h.prefix, public: options.Gateway}
	if err := h.sweepLinks(); err != nil {
		return nil, err
	}
	if err := errors.Join(h.firewall.remove(), h.firewall.ensure()); err != nil {
		_ = h.firewall.remove()
		return nil, noFirewall(err)
	}
	var err error
	if h.home, err = netns.GetFromPath("/proc/thread-self/ns/net"); err != nil {
		return nil, errors.Join(err, h.firewall.remove())
	}
	var ctx context.Context
	ctx, h.stop = context.WithCancel(context.Background())
	h.upkeep.Go(func() { h.keepFirewall(ctx) })
	return h, nil
}

// Close removes the firewall rules. Every namespace must be closed first.
func (h *Host) Close() error {
	h.stop()
	h.upkeep.Wait()
	return errors.Join(h.sweepLinks(), h.firewall.remove(), h.home.Close())
}

// APIAddress is where the Kubernetes API answers inside every namespace of a subnet.
func APIAddress(subnet netip.Prefix) netip.AddrPort {
	return netip.AddrPortFrom(subnet.Masked().Addr().Next().Next().Next().Next(), 443)
}

// Reserved is the address at which Rouse answers inside every namespace.
func (h *Host) Reserved() netip.Addr { return h.reserved }

// Machine is the address of HostName inside every namespace.
func (h *Host) Machine() netip.Addr { return h.machine }

func (h *Host) keepFirewall(ctx context.Context) {
	ticker := time.NewTicker(upkeepInterval)
	defer ticker.Stop()
	var last string
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if err := h.firewall.ensure(); err != nil && err.Error() != last {
			last = err.Error()
			slog.Warn("cannot keep the firewall rules for instances", "error", err)
		}
	}
}

func (h *Host) sweepLinks() error {
	links, err := netlink.LinkList()
	if err != nil && !errors.Is(err, netlink.ErrDumpInterrupted) {
		return fmt.Errorf("listing links: %w", err)
	}
	for _, link := range links {
		if strings.HasPrefix(link.Attrs().Name, h.prefix) {
			_ = netlink.LinkDel(link) // it may be going with its namespace
		}
	}
	return nil
}

func (h *Host) nextAddress() netip.Addr {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.last = h.last.Next(); !h.options.Subnet.Contains(h.last.Next()) {
		h.last = h.api.Next()
	}
	return h.last
}
