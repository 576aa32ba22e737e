// Package socket makes reads and writes on the request path cheaper.
//
// Go takes any system call for one that may block. On a busy machine the kernel often runs a write's
// receiver first, and Go's monitor then hands the writer's work to another thread, and goes on waking
// every few microseconds. A socket of Go's never blocks, so its calls need not be announced.
package socket

import "net"

// Listener returns one whose connections are Quick.
func Listener(l net.Listener) net.Listener { return listener{l} }

type listener struct{ net.Listener }

func (l listener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return Quick(conn), err
}
