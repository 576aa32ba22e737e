//go:build !linux

package socket

import (
	"net"

	"golang.org/x/sys/unix"
)

// Quick changes nothing here.
func Quick(conn net.Conn) net.Conn { return conn }

// Peek returns 1 if a byte waits to be read, and 0 with no error at the end. It does not wait.
func Peek(fd uintptr) (int, error) {
	n, _, err := unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK|unix.MSG_DONTWAIT)
	return max(n, 0), err
}
