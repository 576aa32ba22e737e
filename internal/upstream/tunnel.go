package upstream

import "io"

// A Tunnel is a connection that has switched protocols.
type Tunnel interface {
	io.ReadWriteCloser
	// CloseWrite tells the program that the client has no more to send.
	CloseWrite() error
	// Abandon closes the tunnel once the program is done with it. Nothing else may be reading.
	Abandon()
	// Closed is closed with the tunnel, also when a drain cuts it.
	Closed() <-chan struct{}
}

type tunnel struct {
	client *Client
	conn   *conn
	closed chan struct{}
}

func (c *Client) openTunnel(cn *conn) Tunnel {
	t := &tunnel{c, cn, make(chan struct{})}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.tunnels[t] = struct{}{}
	if c.noTunnels {
		t.closeLocked()
	}
	return t
}

// CloseTunnels cuts every upgraded connection, present and future.
func (c *Client) CloseTunnels() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.noTunnels = true
	for t := range c.tunnels {
		t.closeLocked()
	}
}

func (t *tunnel) Read(p []byte) (int, error)  { return t.conn.r.Read(p) }
func (t *tunnel) Write(p []byte) (int, error) { return t.conn.socket.Write(p) }
func (t *tunnel) Closed() <-chan struct{}     { return t.closed }

func (t *tunnel) CloseWrite() error {
	t.conn.closeWrite()
	return nil
}

func (t *tunnel) Abandon() {
	t.conn.awaitProgram(t)
	_ = t.Close()
}

func (t *tunnel) Close() error {
	t.client.mu.Lock()
	defer t.client.mu.Unlock()
	t.closeLocked()
	return nil
}

func (t *tunnel) closeLocked() {
	if _, open := t.client.tunnels[t]; open {
		delete(t.client.tunnels, t)
		t.conn.close()
		close(t.closed)
	}
}
