package process

import (
	"net"
	"strings"
	"testing"
)

func mustTake(t *testing.T, first, last int) port {
	t.Helper()
	p, err := takePort(first, last)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.release)
	return p
}

func expectRefusal(t *testing.T, p port, why string) {
	t.Helper()
	again, err := takePort(int(p.number), int(p.number))
	defer again.release()
	if err == nil || !strings.Contains(err.Error(), "are in use: run fewer instances") {
		t.Errorf("%s: got port %d, and the error %v", why, again.number, err)
	}
}

func TestPortIsSetAsideUntilItIsReleased(t *testing.T) {
	p := mustTake(t, firstPort, lastPort)
	expectRefusal(t, p, "before the program has bound it")
	p.release()
	if again := mustTake(t, int(p.number), int(p.number)); again.number != p.number {
		t.Errorf("got port %d, want %d", again.number, p.number)
	}
}

func TestPortThatAProgramCouldNotBindIsPassedOver(t *testing.T) {
	p := mustTake(t, firstPort, lastPort)
	listener, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.ParseIP(loopback), Port: int(p.number)})
	if err != nil {
		t.Fatal(err)
	}
	p.release()
	expectRefusal(t, p, "while another program listens")

	client, err := net.Dial("tcp4", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = client.Close() }()
	served, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	_, _ = served.Close(), listener.Close()
	expectRefusal(t, p, "while a connection of an earlier program lingers")
}
