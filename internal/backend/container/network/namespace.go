//go:build linux

package network

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"sync"
	"syscall"

	"github.com/vishvananda/netlink"
	"github.com/vishvananda/netns"
	"golang.org/x/sys/unix"
)

// A Namespace is the network of one instance, which its containers share. Only a descriptor and
// the containers hold it, so there is no mount to clean up.
type Namespace struct {
	// Address is the source of the instance's outbound traffic.
	Address netip.Addr

	host     *Host
	internal Internal
	member   string // the Kubernetes namespace, once it is served
	link     netlink.Link
	services services

	mu     sync.RWMutex // keeps the descriptor from being closed while a thread enters by it
	handle netns.NsHandle
}

// NewNamespace makes a namespace with an address, which must then be furnished. It costs no goroutine
// until Serve. With a nil internal, it reaches no service.
func (h *Host) NewNamespace(internal Internal) (*Namespace, error) {
	n := &Namespace{host: h, internal: internal, handle: netns.None()}
	err := n.create()
	if err == nil {
		err = n.attach()
	}
	if err != nil {
		n.Close()
		return nil, fmt.Errorf("setting up the instance's network: %w", err)
	}
	return n, nil
}

// Furnish sets up the inside. Containers may be made in the namespace meanwhile, but none may run.
func (n *Namespace) Furnish() error {
	err := n.inside(func() error {
		// The namespace is the program's own, so any user may have port 80.
		lowPorts := os.WriteFile("/proc/sys/net/ipv4/ip_unprivileged_port_start", []byte("0"), 0)
		return errors.Join(lowPorts, n.configureInside(), n.listen())
	})
	if err != nil {
		return fmt.Errorf("setting up the instance's network: %w", err)
	}
	return nil
}

func (n *Namespace) create() (err error) {
	runtime.LockOSThread()
	defer n.host.leave()
	n.handle, err = netns.New()
	return err
}

// Path is where another process finds the namespace.
func (n *Namespace) Path() string {
	return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), n.handle)
}

// Close ends what Rouse serves in the namespace, and removes its link.
func (n *Namespace) Close() {
	n.services.close()
	n.detach()
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.handle.IsOpen() {
		_ = n.handle.Close()
	}
}

// Dial connects to a port of the instance, on whichever of its addresses the program has bound.
func (n *Namespace) Dial(ctx context.Context, port uint16) (net.Conn, error) {
	addresses := n.ownAddresses()
	conn, err := n.dial(ctx, netip.AddrPortFrom(addresses[0], port))
	if !errors.Is(err, unix.ECONNREFUSED) {
		return conn, err
	}
	for _, address := range addresses[1:] {
		if conn, err := n.dial(ctx, netip.AddrPortFrom(address, port)); err == nil {
			return conn, nil
		}
	}
	return nil, err
}

func (n *Namespace) ownAddresses() [3]netip.Addr {
	return [...]netip.Addr{netip.AddrFrom4([4]byte{127, 0, 0, 1}), netip.IPv6Loopback(), n.Address}
}

// dial is inside the namespace only while it makes the socket, so a slow connect holds no thread.
func (n *Namespace) dial(ctx context.Context, to netip.AddrPort) (net.Conn, error) {
	if err := n.enter(); err != nil {
		return nil, err
	}
	left := false
	dialer := net.Dialer{KeepAlive: -1, Control: func(string, string, syscall.RawConn) error {
		if left { // the dialer's second try, after a socket has connected to itself, would be on the host
			return unix.ECONNREFUSED
		}
		left = true
		n.host.leave()
		return nil
	}}
	conn, err := dialer.DialTCP(ctx, "tcp", netip.AddrPort{}, to)
	if !left {
		n.host.leave()
	}
	if err != nil {
		return nil, err
	}
	return conn, nil
}

func (n *Namespace) inside(do func() error) error {
	if err := n.enter(); err != nil {
		return err
	}
	defer n.host.leave()
	return do()
}

// enter pins the goroutine to its thread and moves that into the namespace, until leave.
func (n *Namespace) enter() error {
	n.mu.RLock()
	defer n.mu.RUnlock()
	if !n.handle.IsOpen() {
		return net.ErrClosed
	}
	runtime.LockOSThread()
	if err := netns.Set(n.handle); err != nil {
		runtime.UnlockOSThread()
		return fmt.Errorf("entering the instance's network: %w", err)
	}
	return nil
}

func (h *Host) leave() {
	if err := netns.Set(h.home); err != nil {
		// Any later socket of this thread would be made in an instance's network.
		panic(fmt.Sprintf("cannot return to the host's network: %v", err))
	}
	runtime.UnlockOSThread()
}
