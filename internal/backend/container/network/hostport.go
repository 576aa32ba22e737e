//go:build linux

package network

import (
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
)

// acceptPause keeps a listener from spinning while the server is out of descriptors.
const acceptPause = 50 * time.Millisecond

// forwardToHost joins each connection to an address of the host, such as its loopback, where a database
// listens by default. It returns when the listener is closed and its connections have ended.
func forwardToHost(ctx context.Context, listener net.Listener, to string) {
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
			splice(ctx, inner.(*net.TCPConn), to)
			return nil
		})
	}
}

func splice(ctx context.Context, inner *net.TCPConn, to string) {
	defer func() { _ = inner.Close() }()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", to)
	if err != nil {
		_ = inner.SetLinger(0) // a reset is the nearest thing to the host's refusal
		return
	}
	outer := conn.(*net.TCPConn)
	cut := func() { _, _ = inner.Close(), outer.Close() }
	defer cut()
	defer context.AfterFunc(ctx, cut)()
	pass := func(into, from *net.TCPConn) {
		if _, err := io.Copy(into, from); err != nil {
			cut()
		}
		_ = into.CloseWrite()
	}
	var back sync.WaitGroup
	back.Go(func() { pass(inner, outer) })
	pass(outer, inner)
	back.Wait()
}
