package socket

import (
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// maxCall keeps one call short, as a collection must wait for it.
const maxCall = 256 << 10

// Quick returns a TCP connection that behaves as the given one. It returns any other as it is.
func Quick(conn net.Conn) net.Conn {
	tcp, ok := conn.(*net.TCPConn)
	if !ok {
		return conn
	}
	raw, err := tcp.SyscallConn()
	if err != nil {
		return conn
	}
	c := &quick{TCPConn: tcp, raw: raw}
	c.in.step, c.out.step = c.in.receive, c.out.send
	return c
}

type quick struct {
	*net.TCPConn
	raw     syscall.RawConn
	in, out transfer
}

// A transfer is the call under way in one direction. It is kept here so that a call allocates nothing.
type transfer struct {
	mu     sync.Mutex
	step   func(fd uintptr) (over bool)
	buffer []byte
	done   int
	errno  syscall.Errno
}

func (t *transfer) call(number, fd, flags uintptr) {
	rest := t.buffer[t.done:]
	n, _, errno := unix.RawSyscall6(number, fd, uintptr(unsafe.Pointer(&rest[0])), uintptr(min(len(rest), maxCall)), flags, 0, 0)
	if t.errno = errno; errno == 0 {
		t.done += int(n)
	}
}

func (t *transfer) receive(fd uintptr) bool {
	for {
		if t.call(unix.SYS_RECVFROM, fd, 0); t.errno != unix.EINTR {
			return t.errno != unix.EAGAIN
		}
	}
}

func (t *transfer) send(fd uintptr) bool {
	for t.done < len(t.buffer) {
		if t.call(unix.SYS_SENDTO, fd, unix.MSG_NOSIGNAL); t.errno != 0 && t.errno != unix.EINTR {
			return t.errno != unix.EAGAIN
		}
	}
	return true
}

func (c *quick) Read(p []byte) (int, error) {
	if len(p) == 0 {
		return c.TCPConn.Read(p)
	}
	c.in.mu.Lock()
	defer c.in.mu.Unlock()
	c.in.buffer, c.in.done = p, 0
	n, err := c.outcome("read", &c.in, c.raw.Read(c.in.step))
	if n == 0 && err == nil {
		return 0, io.EOF
	}
	return n, err
}

func (c *quick) Write(p []byte) (int, error) {
	if len(p) == 0 {
		return c.TCPConn.Write(p)
	}
	c.out.mu.Lock()
	defer c.out.mu.Unlock()
	c.out.buffer, c.out.done = p, 0
	return c.outcome("write", &c.out, c.raw.Write(c.out.step))
}

// outcome words an error as package net would, since net/http looks at that.
func (c *quick) outcome(op string, t *transfer, waitErr error) (int, error) {
	t.buffer = nil
	if waitErr == nil && t.errno == 0 {
		return t.done, nil
	}
	if failure, ok := errors.AsType[*net.OpError](waitErr); ok {
		failure.Op = op
		return t.done, failure
	}
	return t.done, &net.OpError{Op: op, Net: "tcp", Source: c.LocalAddr(), Addr: c.RemoteAddr(), Err: os.NewSyscallError(op, t.errno)}
}

// Peek returns 1 if a byte waits to be read, and 0 with no error at the end. It does not wait.
func Peek(fd uintptr) (int, error) {
	var b byte
	n, _, errno := unix.RawSyscall6(unix.SYS_RECVFROM, fd, uintptr(unsafe.Pointer(&b)), 1, unix.MSG_PEEK|unix.MSG_DONTWAIT, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
