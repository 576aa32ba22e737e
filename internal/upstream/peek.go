package upstream

import (
	"errors"
	"net"
	"syscall"

	"rouse.dev/rouse/internal/socket"
)

// A peeker says what a read would find, without waiting. It finds nothing on what is not a socket.
type peeker struct {
	raw         syscall.RawConn
	look        func(fd uintptr) // made once, as this is done for each request
	data, ended bool
}

func (p *peeker) attach(conn net.Conn) {
	if own, ok := conn.(syscall.Conn); ok {
		p.raw, _ = own.SyscallConn()
	}
	p.look = func(fd uintptr) {
		n, err := socket.Peek(fd)
		p.data, p.ended = n > 0, n <= 0 && !errors.Is(err, syscall.EAGAIN)
	}
}

func (p *peeker) peek() (data, ended bool) {
	if p.raw != nil && p.raw.Control(p.look) != nil {
		return false, true
	}
	return p.data, p.ended
}
