// Package upstream sends requests to one instance.
//
// HTTP/1.1 does not go through http.Transport, for two reasons. Under a hard limit, a request whose
// client has left must be passed on as gone and still be waited for, which takes a half-close. And a
// round trip on the caller's own goroutine saves two hand-overs a request. All but the plainest
// messages are still written and parsed by net/http.
package upstream

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"
)

const (
	// idleLife is below the keep-alive time of common servers (gunicorn's is 2 s), so that a request
	// is not written to a connection at the moment that the program closes it.
	idleLife = time.Second
	maxIdle  = 1024
	// maxHeaderBytes bounds the header of a response.
	maxHeaderBytes = 1 << 20
)

// ErrNotSent marks an error that came before the program saw anything, so any request may be retried.
var ErrNotSent = errors.New("the instance took no connection")

// A Call is a request and what goes with it.
type Call struct {
	// Request is in the client's form. Its context ends when the client leaves or the time is up.
	Request *http.Request
	// Linger, if set, keeps the call going after the client has left, until the program has
	// answered or closed, or Linger ends. Without it the call is cut at once. When the time is up,
	// Linger must end before the request's context does.
	Linger context.Context
	// Unheard, with Linger, keeps it from the program that the client has left, until the response has
	// begun. Many servers close the connection at that news, and go on working unseen.
	Unheard bool
	// Informational receives 1xx responses other than 100 and 101. It may be nil.
	Informational func(code int, header http.Header)
	// Connected, if set, is called on Do's goroutine when there is a connection, before anything is sent.
	Connected func()

	proceed func() // called at a 100
}

// A Client holds the connections to one instance.
type Client struct {
	dial func(context.Context) (net.Conn, error)
	h2c  *http.Transport // nil for a program that speaks HTTP/1.1
	key  []string        // nil unless the instance has a sidecar

	mu        sync.Mutex
	idle      []*conn              // oldest first
	tunnels   map[*tunnel]struct{} // one for each upgraded request that holds a slot
	noTunnels bool
	closed    bool
}

// New returns a client that connects with dial.
func New(dial func(context.Context) (net.Conn, error), h2c bool) *Client {
	c := &Client{tunnels: map[*tunnel]struct{}{}}
	c.dial = func(ctx context.Context) (net.Conn, error) {
		socket, err := dial(ctx)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrNotSent, err)
		}
		return socket, nil
	}
	if h2c {
		c.h2c = newH2C(c.dial)
	}
	return c
}

// Do sends a request and returns the response. The caller must close its body, and not use its header's
// map after that. After a 101 the body is a Tunnel.
//
// The request's body may be read until the response's body is closed, and one read may still be under
// way after that.
func (c *Client) Do(call Call) (*http.Response, error) {
	if c.key != nil {
		return c.doThroughSidecar(call)
	}
	return c.send(call)
}

func (c *Client) send(call Call) (*http.Response, error) {
	// HTTP/2 has no Upgrade header, and servers that speak it without TLS speak HTTP/1.1 as well.
	if c.h2c != nil && call.Request.Header["Upgrade"] == nil {
		return c.doH2C(call)
	}
	return c.doHTTP1(call)
}

// checkStatus refuses a status that net/http reads, but would panic on writing.
func checkStatus(res *http.Response) error {
	if res.StatusCode < 100 || res.StatusCode > 999 {
		return fmt.Errorf("the program answered with status %d", res.StatusCode)
	}
	return nil
}

// CloseExpired closes the connections that have been idle too long to use.
func (c *Client) CloseExpired() {
	c.mu.Lock()
	defer c.mu.Unlock()
	n := 0
	for ; n < len(c.idle) && (c.closed || time.Since(c.idle[n].idleSince) > idleLife); n++ {
		c.idle[n].close()
	}
	c.idle = slices.Delete(c.idle, 0, n)
}

// Close closes the idle connections and the tunnels. Calls under way go on.
func (c *Client) Close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.CloseExpired()
	c.CloseTunnels()
	c.CloseUnused()
}

// CloseUnused closes the HTTP/2 connections that have no request.
func (c *Client) CloseUnused() {
	if c.h2c != nil {
		c.h2c.CloseIdleConnections()
	}
}

// takeIdle returns the most recently used connection that is still good, or nil.
func (c *Client) takeIdle() *conn {
	for {
		c.mu.Lock()
		last := len(c.idle) - 1
		if last < 0 {
			c.mu.Unlock()
			return nil
		}
		cn := c.idle[last]
		c.idle = slices.Delete(c.idle, last, last+1)
		c.mu.Unlock()
		if time.Since(cn.idleSince) <= idleLife && cn.silent() {
			return cn
		}
		cn.close()
	}
}

func (c *Client) putIdle(cn *conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed || len(c.idle) >= maxIdle {
		cn.close()
		return
	}
	cn.idleSince = time.Now()
	c.idle = append(c.idle, cn)
}
