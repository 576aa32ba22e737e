package socket

import (
	"bytes"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"
)

func pair(t *testing.T, wrap func(net.Conn) net.Conn) (near net.Conn, far *net.TCPConn) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	near, dialErr := net.Dial("tcp", listener.Addr().String())
	far, err = listener.AcceptTCP()
	if err := errors.Join(dialErr, err, listener.Close()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _, _ = near.Close(), far.Close() })
	return wrap(near), far
}

func TestEveryByteArrivesBothWaysAtOnce(t *testing.T) {
	near, far := pair(t, Quick)
	sent := make([]byte, 16<<20)
	_, _ = rand.Read(sent)
	go func() {
		_, _ = io.Copy(far, far)
		_ = far.Close()
	}()
	go func() {
		_, _ = near.Write(sent)
		_ = near.(interface{ CloseWrite() error }).CloseWrite()
	}()
	if got, err := io.ReadAll(near); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("got %d bytes, with error %v", len(got), err)
	}
}

func TestErrorsAreThoseOfPackageNet(t *testing.T) {
	for name, spoil := range map[string]func(near net.Conn, far *net.TCPConn) error{
		"deadline": func(near net.Conn, _ *net.TCPConn) error { return near.SetDeadline(time.Now().Add(time.Millisecond)) },
		"closed":   func(near net.Conn, _ *net.TCPConn) error { return near.Close() },
		"reset":    func(_ net.Conn, far *net.TCPConn) error { return errors.Join(far.SetLinger(0), far.Close()) },
	} {
		outcome := func(wrap func(net.Conn) net.Conn) string {
			near, far := pair(t, wrap)
			if err := spoil(near, far); err != nil {
				t.Fatal(err)
			}
			_, readErr := near.Read(make([]byte, 1))
			_, writeErr := near.Write([]byte("x"))
			err := errors.Join(readErr, writeErr)
			text := fmt.Sprint(err, os.IsTimeout(readErr), errors.Is(err, net.ErrClosed))
			return strings.ReplaceAll(text, far.RemoteAddr().String()+"->"+far.LocalAddr().String(), "")
		}
		if got, want := outcome(Quick), outcome(func(c net.Conn) net.Conn { return c }); got != want || strings.HasPrefix(got, "<nil>") {
			t.Errorf("%s: got %q, want %q", name, got, want)
		}
	}
}
