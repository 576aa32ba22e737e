package mutual

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"syscall"
	"time"
)

// handshakePatience allows for a sidecar that is short of processor time.
const handshakePatience = 5 * time.Second

// A conn hides its TLS from net/http, so both ends speak HTTP/1.1 and h2c over it just as they do without.
// It closes the socket and sends no alert, which could block: HTTP has its own framing.
type conn struct {
	net.Conn
	socket net.Conn
}

func (c conn) Close() error { return c.socket.Close() }

func (c conn) CloseWrite() error {
	if half, ok := c.socket.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return errors.ErrUnsupported
}

// SyscallConn is for seeing whether an idle connection has been closed.
func (c conn) SyscallConn() (syscall.RawConn, error) {
	if own, ok := c.socket.(syscall.Conn); ok {
		return own.SyscallConn()
	}
	return nil, errors.ErrUnsupported
}

// Client returns once the other end has proved itself. It closes the socket if that fails.
func Client(ctx context.Context, socket net.Conn, config *tls.Config) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakePatience)
	defer cancel()
	secure := tls.Client(socket, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, err
	}
	return conn{secure, socket}, nil
}

// Listener returns one whose connections yield no byte before the other end has proved itself.
func Listener(l net.Listener, config *tls.Config) net.Listener { return listener{l, config} }

type listener struct {
	net.Listener
	config *tls.Config
}

func (l listener) Accept() (net.Conn, error) {
	socket, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return conn{tls.Server(socket, l.config), socket}, nil
}
