//go:build linux

package network

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"sync"
)

// ClusterDomain ends the names by which instances call services.
const ClusterDomain = "cluster.local"

// Internal is the way from an instance to the services.
type Internal interface {
	// Has reports whether a lower-case name of the form NAME.NAMESPACE.svc.cluster.local is known.
	Has(host string) bool
	// Server returns a new server for the callers of a service account.
	Server(namespace, account string) *http.Server
}

// serveInternal returns once ctx has ended and the listener is closed.
func serveInternal(ctx context.Context, server *http.Server, listener *net.TCPListener, caller netip.Addr) {
	defer func() { _ = server.Close() }()
	_ = server.Serve(&callerListener{listener, ctx, caller, make(chan struct{}, maxConnections)})
}

// A callerListener takes the connections of one instance. It bounds them, gives them the instance's
// address in place of the loopback's, and closes them when ctx ends, those that a server has handed
// over to a tunnel included.
type callerListener struct {
	*net.TCPListener
	ctx    context.Context
	caller netip.Addr
	open   chan struct{}
}

func (l *callerListener) Accept() (net.Conn, error) {
	select {
	case l.open <- struct{}{}:
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
	conn, err := l.AcceptTCP()
	if err != nil {
		<-l.open
		return nil, err
	}
	forget := context.AfterFunc(l.ctx, func() { _ = conn.Close() })
	return &callerConn{
		TCPConn: conn,
		remote:  &net.TCPAddr{IP: l.caller.AsSlice(), Port: conn.RemoteAddr().(*net.TCPAddr).Port},
		release: sync.OnceFunc(func() {
			forget()
			<-l.open
		}),
	}, nil
}

type callerConn struct {
	*net.TCPConn
	remote  net.Addr
	release func()
}

func (c *callerConn) RemoteAddr() net.Addr { return c.remote }

func (c *callerConn) Close() error {
	defer c.release()
	return c.TCPConn.Close()
}
