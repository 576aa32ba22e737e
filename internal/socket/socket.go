// Package socket makes reads and writes on the request path cheaper.
//
// Go takes any system call for one that may block. On a busy machine the kernel often runs a write's
// receiver first, and Go's monitor then hands the writer's work to another thread, and goes on waking
// every few microseconds. A socket of Go's never blocks, so its calls need not be announced.
package socket

import (
	"net"

	"golang.org/x/sys/unix"
)

// maxUnsent bounds what the kernel takes of a response beyond what is on its way. It would otherwise take
// megabytes, and a client that reads slowly would seem for minutes not to read at all.
const maxUnsent = 64 << 10

// Listener returns one whose connections are Quick, and keep to maxUnsent.
func Listener(l net.Listener) net.Listener { return listener{l} }

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if tcp, ok := conn.(*net.TCPConn); ok {
		if raw, err := tcp.SyscallConn(); err == nil {
			_ = raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, maxUnsent) })
		}
	}
	return Quick(conn), err
}
