//go:build linux

package network

import (
	"context"
	"io"
	"net"
	"net/netip"
	"strconv"
	"sync"

	"github.com/miekg/dns"
	"golang.org/x/net/netutil"
)

const (
	dnsPort      = 53
	httpPort     = 80
	maxHostPorts = 64
	// maxConnections bounds what one instance holds open to one of Rouse's listeners.
	maxConnections = 1024
	// firstHidden begins the ports that Rouse really binds, above the kernel's ephemeral range. A rule
	// maps the known ports to them, since a listener on the port itself would keep the program from
	// binding that port on all addresses.
	firstHidden = 61_400
)

// services are what Rouse serves inside a namespace.
type services struct {
	dnsUDP   net.PacketConn
	dnsTCP   net.Listener
	http     *net.TCPListener        // nil without Internal
	forwards map[net.Listener]string // to which address of the host
	sockets  []io.Closer

	stop  context.CancelFunc
	tasks sync.WaitGroup
}

// listen runs in the namespace.
func (n *Namespace) listen() (err error) {
	s := &n.services
	var mappings []portMapping
	listen := func(address netip.Addr, port uint16) (*net.TCPListener, error) {
		hidden := uint16(firstHidden + len(mappings))
		mappings = append(mappings, portMapping{address, port, hidden})
		listener, err := net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(netip.AddrPortFrom(address, hidden)))
		if err != nil {
			return nil, err
		}
		s.sockets = append(s.sockets, listener)
		return listener, nil
	}
	if s.dnsTCP, err = listen(n.host.reserved, dnsPort); err != nil {
		return err
	}
	if s.dnsUDP, err = net.ListenPacket("udp4", s.dnsTCP.Addr().String()); err != nil {
		return err
	}
	s.sockets = append(s.sockets, s.dnsUDP)
	var gateway *portMapping
	if n.internal != nil {
		if s.http, err = listen(n.host.reserved, httpPort); err != nil {
			return err
		}
		gateway = new(mappings[len(mappings)-1])
	}
	s.forwards = map[net.Listener]string{}
	forward := func(from netip.AddrPort, to string) {
		var listener net.Listener
		if err == nil {
			listener, err = listen(from.Addr(), from.Port())
			s.forwards[listener] = to
		}
	}
	for _, port := range n.host.options.HostPorts {
		forward(netip.AddrPortFrom(n.host.machine, port), net.JoinHostPort("localhost", strconv.Itoa(int(port))))
	}
	if api := n.host.options.API; api != "" {
		forward(APIAddress(n.host.options.Subnet), api)
	}
	if err != nil {
		return err
	}
	return mapPorts(mappings, gateway)
}

// Serve begins to answer inside the namespace, until Close. What arrives before it waits. The
// instance calls services as a service account of the given Kubernetes namespace.
func (n *Namespace) Serve(member, account string) {
	s := &n.services
	n.member = member
	var ctx context.Context
	ctx, s.stop = context.WithCancel(context.Background())
	resolver := newResolver(ctx, n.host, n.internal)
	for _, server := range []*dns.Server{
		{PacketConn: s.dnsUDP, Handler: resolver, UDPSize: dns.DefaultMsgSize},
		{Listener: netutil.LimitListener(s.dnsTCP, maxConnections), Handler: resolver},
	} {
		s.tasks.Go(func() { _ = server.ActivateAndServe() })
	}
	if s.http != nil {
		s.tasks.Go(func() { serveInternal(ctx, n.internal.Server(member, account), s.http, n.Address) })
	}
	for listener, to := range s.forwards {
		s.tasks.Go(func() { forwardToHost(ctx, listener, to) })
	}
}

func (s *services) close() {
	if s.stop != nil {
		s.stop()
	}
	for _, socket := range s.sockets {
		_ = socket.Close()
	}
	s.tasks.Wait()
}

// IsOwnPort reports whether a listener on this port inside a namespace is Rouse's.
func IsOwnPort(port uint16) bool { return port >= firstHidden && port < firstHidden+3+maxHostPorts }
