package upstream

import (
	"bufio"
	"errors"
	"io"
	"math"
	"net"
	"sync"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// A conn is an HTTP/1.1 connection, used by one call at a time.
type conn struct {
	socket    net.Conn
	budget    io.LimitedReader // under r; bounds a response's header
	r         *bufio.Reader
	w         *bufio.Writer
	idleSince time.Time
}

func newConn(socket net.Conn) *conn {
	c := &conn{socket: socket, budget: io.LimitedReader{R: socket, N: math.MaxInt64}, w: bufio.NewWriter(direct{socket})}
	c.r = bufio.NewReader(&c.budget)
	return c
}

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// direct takes a body of known length past the bufio.Writer above it, which would hold back a part
// that the program may be waiting for. A TCP socket does the same, but with a new buffer each time.
type direct struct{ socket io.Writer }

func (d direct) Write(p []byte) (int, error) { return d.socket.Write(p) }

func (d direct) ReadFrom(body io.Reader) (int64, error) {
	buffer := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buffer)
	return io.CopyBuffer(struct{ io.Writer }{d.socket}, body, buffer[:])
}

func (c *conn) close() { _ = c.socket.Close() }

// closeWrite tells the program that nothing more will come, and leaves it free to answer.
func (c *conn) closeWrite() {
	if half, ok := c.socket.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
}

// silent reports whether the program has neither closed an idle connection nor written to it.
func (c *conn) silent() bool {
	if c.r.Buffered() > 0 {
		return false
	}
	socket, ok := c.socket.(syscall.Conn)
	if !ok {
		return true
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return false
	}
	var readErr error
	err = raw.Control(func(fd uintptr) {
		var b [1]byte
		_, readErr = unix.Read(int(fd), b[:]) // the socket does not block
	})
	return err == nil && errors.Is(readErr, unix.EAGAIN)
}
