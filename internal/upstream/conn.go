package upstream

import (
	"bufio"
	"io"
	"math"
	"net"
	"net/http"
	"sync"
	"time"

	"rouse.dev/rouse/internal/socket"
)

// writerGrace is how long a program may go on writing to a client that has left. Some notice only
// when a write fails, which takes a full close.
const writerGrace = 250 * time.Millisecond

// A conn is an HTTP/1.1 connection, used by one call at a time.
type conn struct {
	socket    net.Conn
	budget    io.LimitedReader // under r; bounds a response's header
	r         *bufio.Reader
	w         *bufio.Writer
	header    http.Header // of the last plain response
	peeker    peeker
	idleSince time.Time
}

func newConn(to net.Conn) *conn {
	to = socket.Quick(to)
	c := &conn{socket: to, budget: io.LimitedReader{R: to, N: math.MaxInt64}, w: bufio.NewWriter(direct{to})}
	c.r, c.header = bufio.NewReader(&c.budget), http.Header{}
	c.peeker.attach(to)
	return c
}

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// direct takes a body of known length past the bufio.Writer above it, which would hold back a part
// that the program may be waiting for. A TCP socket does the same, but with a new buffer each time.
type direct struct{ socket io.Writer }

func (d direct) Write(p []byte) (int, error) { return d.socket.Write(p) }

func (d direct) ReadFrom(body io.Reader) (int64, error) {
	return copyBody(d.socket, body)
}

func copyBody(to io.Writer, body io.Reader) (int64, error) {
	buffer := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buffer)
	return io.CopyBuffer(struct{ io.Writer }{to}, body, buffer[:])
}

func (c *conn) close() { _ = c.socket.Close() }

// closeWrite tells the program that nothing more will come, and leaves it free to answer.
func (c *conn) closeWrite() {
	if half, ok := c.socket.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
}

// awaitProgram waits until the program is done with output that nobody wants.
func (c *conn) awaitProgram(output io.Reader) {
	c.closeWrite()
	if _, err := io.CopyN(io.Discard, output, 1); err != nil {
		return
	}
	_ = c.socket.SetReadDeadline(time.Now().Add(writerGrace))
	_, _ = io.Copy(io.Discard, output)
}

// silent reports whether the program has neither closed an idle connection nor written to it.
func (c *conn) silent() bool {
	data, ended := c.peeker.peek()
	return c.r.Buffered() == 0 && !data && !ended
}
