package apiserver

import (
	"context"
	"net"
)

// cuttingListener closes the connections that it accepted when a context ends. The library's
// shutdown closes only idle ones, and would wait a minute for a client that has stalled.
type cuttingListener struct {
	net.Listener
	until context.Context
}

func (l cuttingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &cuttableConn{conn, context.AfterFunc(l.until, func() { _ = conn.Close() })}, nil
}

type cuttableConn struct {
	net.Conn
	forget func() bool
}

func (c *cuttableConn) Close() error {
	c.forget()
	return c.Conn.Close()
}
