//go:build linux

package network

import (
	"context"
	"errors"
	"io"
	"net"
	"strconv"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// acceptPause keeps a listener from spinning while the server is out of descriptors.
const acceptPause = 50 * time.Millisecond

// forwardToHost joins each connection to a port on the host's loopback, where a database listens by
// default. It returns when the listener is closed and its connections have ended.
func forwardToHost(ctx context.Context, listener net.Listener, port uint16) {
	var connections errgroup.Group
	connections.SetLimit(maxConnections)
	defer func() { _ = connections.Wait() }()
	for {
		inner, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(acceptPause)
			continue
		}
		connections.Go(func() error {
			splice(ctx, inner.(*net.TCPConn), port)
			return nil
		})
	}
}

func splice(ctx context.Context, inner *net.TCPConn, port uint16) {
	defer func() { _ = inner.Close() }()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", net.JoinHostPort("localhost", strconv.Itoa(int(port))))
	if err != nil {
		_ = inner.SetLinger(0) // a reset is the nearest thing to the host's refusal
		return
	}
	outer := conn.(*net.TCPConn)
	cut := func() { _, _ = inner.Close(), outer.Close() }
	defer cut()
	defer context.AfterFunc(ctx, cut)()
	pass := func(to, from *net.TCPConn) {
		if _, err := io.Copy(to, from); err != nil {
			cut()
		}
		_ = to.CloseWrite()
	}
	var back sync.WaitGroup
	back.Go(func() { pass(inner, outer) })
	pass(outer, inner)
	back.Wait()
}
