package gateway

import (
	"container/list"
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// connections bounds those of clients, in all and for each address. At a bound, the one that has been without
// a request for longest gives way to the new one.
type connections struct {
	most, mostEach int
	patience       time.Duration
	complaints     rate.Sometimes

	mu      sync.RWMutex
	open    map[net.Conn]*connection
	all     *lineup
	clients map[netip.Prefix]*client // those that have a connection
}

type client struct {
	*lineup
	network netip.Prefix
	proxy   bool // it speaks for many, and has no bound of its own
}

// A connection's fields are guarded by its owner's lock.
type connection struct {
	owner           *connections
	conn            net.Conn
	client          *client
	inAll, inClient *list.Element

	handlers int
	hijacked bool
	active   bool // the server has a request on it, with a handler or without
	moved    bool // a request has come or ended since the last look
	watched  bool // the timer runs
	timer    *time.Timer
}

func newConnections(most int, patience time.Duration) *connections {
	return &connections{
		most: most, mostEach: most / 4, patience: patience, complaints: rate.Sometimes{Interval: time.Minute},
		open: map[net.Conn]*connection{}, all: newLineup(), clients: map[netip.Prefix]*client{},
	}
}

// An origin is in the context of a server's requests.
type (
	originKey struct{}
	origin    struct {
		connections *connections
		conn        net.Conn
	}
)

// connectionOf returns nil for a request whose connection is not counted.
func connectionOf(ctx context.Context) *connection {
	from, ok := ctx.Value(originKey{}).(origin)
	if !ok {
		return nil
	}
	from.connections.mu.RLock()
	defer from.connections.mu.RUnlock()
	return from.connections.open[from.conn]
}

// observe is a server's ConnState.
func (s *connections) observe(conn net.Conn, state http.ConnState) {
	if state == http.StateNew {
		if surplus := s.admit(conn); surplus != nil {
			hangUp(surplus)
		}
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch c := s.open[conn]; {
	case c == nil:
	case state == http.StateClosed:
		s.forget(c)
	case state == http.StateHijacked:
		c.hijacked = true
	default:
		if c.active, c.moved = state == http.StateActive, true; c.active && !c.watched {
			c.watched = true
			c.timer.Reset(s.patience)
		}
		c.restIfDone()
	}
}

// restIfDone waits for the server as well as for the handlers, since it writes the end of a response after them.
func (c *connection) restIfDone() {
	if c.handlers == 0 && !c.active {
		c.owner.all.rest(c.inAll)
		c.client.rest(c.inClient)
	}
}

// admit returns the connection that has to go, if any. That is the new one if all others are in use.
func (s *connections) admit(conn net.Conn) (surplus net.Conn) {
	network := networkOf(conn.RemoteAddr())
	s.mu.Lock()
	defer s.mu.Unlock()
	var full *lineup
	if from := s.clients[network]; from != nil && !from.proxy && from.size() >= s.mostEach {
		full = from.lineup
	} else if s.all.size() >= s.most {
		full = s.all
	}
	if full != nil {
		idle := full.idlest()
		if idle == nil {
			return s.refuse(conn)
		}
		s.forget(idle)
		surplus = idle.conn
	}
	from := s.clients[network]
	if from == nil {
		from = &client{lineup: newLineup(), network: network}
		s.clients[network] = from
	}
	c := &connection{owner: s, conn: conn, client: from, watched: true}
	c.inAll, c.inClient, c.timer = s.all.add(c), from.add(c), time.AfterFunc(s.patience, c.look)
	s.open[conn] = c
	return surplus
}

func (s *connections) refuse(conn net.Conn) net.Conn {
	s.complaints.Do(func() {
		slog.Warn("refusing connections: name a proxy as trusted, or raise the limit on open files", "from", conn.RemoteAddr(), "most", s.most, "most for one address", s.mostEach)
	})
	return conn
}

// forget may be called again.
func (s *connections) forget(c *connection) {
	if s.open[c.conn] != c {
		return
	}
	delete(s.open, c.conn)
	c.timer.Stop()
	s.all.members.Remove(c.inAll)
	if c.client.members.Remove(c.inClient); c.client.size() == 0 {
		delete(s.clients, c.client.network)
	}
}

// begin and end enclose a handler. They move nothing once the connection is forgotten.
func (c *connection) begin() {
	c.owner.mu.Lock()
	defer c.owner.mu.Unlock()
	c.handlers++
	c.owner.all.members.MoveToBack(c.inAll)
	c.client.members.MoveToBack(c.inClient)
}

func (c *connection) end() {
	c.owner.mu.Lock()
	defer c.owner.mu.Unlock()
	c.moved = true
	if c.handlers--; c.hijacked {
		c.owner.forget(c)
	} else {
		c.restIfDone()
	}
}

// look closes a connection whose client holds up what follows a handler. net/http waits with no deadline
// to write the end of a response, and to read a body that nobody has wanted.
func (c *connection) look() {
	c.owner.mu.Lock()
	stuck := c.active && c.handlers == 0 && !c.moved
	if c.moved, c.watched = false, c.active && !stuck && c.owner.open[c.conn] == c; c.watched {
		c.timer.Reset(c.owner.patience)
	}
	c.owner.mu.Unlock()
	if stuck {
		hangUp(c.conn)
	}
}

// isProxy lifts the bound on the connection's address. It may be called on nil.
func (c *connection) isProxy() {
	if c != nil {
		c.owner.mu.Lock()
		defer c.owner.mu.Unlock()
		c.client.proxy = true
	}
}

// hangUp does not wait, as TLS would to say goodbye.
func hangUp(conn net.Conn) {
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	_ = conn.Close()
}

// networkOf takes an IPv6 /64 for one client, which can use any address in it.
func networkOf(address net.Addr) netip.Prefix {
	tcp, _ := address.(*net.TCPAddr)
	ip := tcp.AddrPort().Addr().Unmap()
	network, _ := ip.Prefix(min(ip.BitLen(), 64))
	return network
}

// A lineup has the connections with no request, the longest so first, then a mark, and then the others.
type lineup struct {
	members list.List
	mark    *list.Element
}

func newLineup() *lineup {
	l := new(lineup)
	l.mark = l.members.PushBack(nil)
	return l
}

func (l *lineup) size() int                       { return l.members.Len() - 1 }
func (l *lineup) add(c *connection) *list.Element { return l.members.InsertBefore(c, l.mark) }
func (l *lineup) rest(place *list.Element)        { l.members.MoveBefore(place, l.mark) }

// idlest returns nil if all have a request.
func (l *lineup) idlest() *connection {
	c, _ := l.members.Front().Value.(*connection)
	return c
}
