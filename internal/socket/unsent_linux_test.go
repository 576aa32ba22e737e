package socket

import (
	"net"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestAWriterSoonWaitsForAClientThatDoesNotRead(t *testing.T) {
	plain, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = plain.Close() }()
	listener := Listener(plain)
	client, err := net.Dial("tcp", plain.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = client.Close() }()
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = conn.Close() }()
	raw, _ := conn.(syscall.Conn).SyscallConn()
	var unsent int
	_ = raw.Control(func(fd uintptr) {
		for part := make([]byte, 32<<10); err == nil; {
			_, err = unix.Write(int(fd), part)
		}
		unsent, err = unix.IoctlGetInt(int(fd), unix.SIOCOUTQNSD)
	})
	if err != nil || unsent > 4*maxUnsent {
		t.Errorf("the kernel took %d bytes that it could not send: %v", unsent, err)
	}
}
