package upstream

import (
	"errors"
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// A peeker says what a read would find, without waiting. It finds nothing on what is not a socket.
type peeker struct {
	raw         syscall.RawConn
	look        func(fd uintptr) // made once, as this is done for each request
	data, ended bool
}

func (p *peeker) attach(conn net.Conn) {
	if socket, ok := conn.(syscall.Conn); ok {
		p.raw, _ = socket.SyscallConn()
	}
	p.look = func(fd uintptr) {
		var b [1]byte
		n, _, err := unix.Recvfrom(int(fd), b[:], unix.MSG_PEEK|unix.MSG_DONTWAIT)
		p.data, p.ended = n > 0, n <= 0 && !errors.Is(err, unix.EAGAIN)
	}
}

func (p *peeker) peek() (data, ended bool) {
	if p.raw != nil && p.raw.Control(p.look) != nil {
		return false, true
	}
	return p.data, p.ended
}
