package gateway

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/coder/websocket"
)

// bounded serves the rig with room for eight connections, two from each address. The program answers /hold when it is told to.
func (r *rig) bounded(proxies ...netip.Prefix) (open *connections, v *revision, answer signal) {
	if runtime.GOOS != "linux" {
		r.Skip("loopback has one address")
	}
	open, answer = newConnections(8, clientPatience), r.signal()
	r.via(newServer(New(&r.table, r.pools, proxies...), open))
	return open, r.deploy(func(w http.ResponseWriter, req *http.Request) {
		switch req.URL.Path {
		case "/hold":
			answer.wait()
		case "/socket":
			if socket, err := websocket.Accept(w, req, nil); err == nil {
				_, _, _ = socket.Read(r.ctx)
				_ = socket.CloseNow()
			}
		}
	}), answer
}

func (r *rig) dialFrom(host byte) wire {
	r.Helper()
	socket, err := (&net.Dialer{LocalAddr: &net.TCPAddr{IP: net.IPv4(127, 0, 0, host)}}).Dial("tcp", r.address)
	r.must(err)
	r.Cleanup(func() { _ = socket.Close() })
	r.must(socket.SetDeadline(time.Now().Add(patience)))
	return wire{socket.(*net.TCPConn), bufio.NewReader(socket)}
}

// hold returns a connection once its request is with the program.
func (r *rig) hold(v *revision, host byte) wire {
	r.Helper()
	running := v.pool.Snapshot().Running
	w := r.dialFrom(host)
	r.write(w, head("GET /hold"))
	v.awaitLoad(running+1, 0)
	return w
}

func (r *rig) expectClosed(w wire) {
	r.Helper()
	if _, err := io.Copy(io.Discard, w.in); errors.Is(err, os.ErrDeadlineExceeded) {
		r.Fatal("the connection is still open")
	}
}

func (r *rig) awaitConnections(s *connections, open, busy int) {
	r.Helper()
	await(r.T, "the count of connections", func() bool {
		s.mu.RLock()
		defer s.mu.RUnlock()
		n := 0
		for place := s.all.mark.Next(); place != nil; place = place.Next() {
			n++
		}
		return len(s.open) == open && s.all.size() == open && len(s.clients) <= open && n == busy
	})
}

func TestAnAddressGetsItsConnectionsAndNoMore(t *testing.T) {
	r := newRig(t, path{})
	open, v, answer := r.bounded()
	held := []wire{r.hold(v, 2), r.hold(v, 2)}
	r.expectClosed(r.dialFrom(2))
	other := r.dialFrom(3)
	r.expect(other.ask(head("GET /")), http.StatusOK, "")
	answer.send()
	answer.send()
	for _, w := range held {
		r.expect(w.ask(""), http.StatusOK, "")
		r.must(w.Close())
	}
	r.must(other.Close())
	r.awaitConnections(open, 0, 0)
}

func TestAProxyIsBoundOnlyByTheTotal(t *testing.T) {
	r := newRig(t, path{})
	_, v, _ := r.bounded(netip.MustParsePrefix("127.0.0.2/32"))
	for range 8 {
		r.hold(v, 2)
	}
	r.expectClosed(r.dialFrom(2))
	r.expectClosed(r.dialFrom(3))
}

func TestTheIdlestConnectionGivesWay(t *testing.T) {
	r := newRig(t, path{})
	open, v, _ := r.bounded()
	for host := range byte(5) {
		r.hold(v, 10+host)
	}
	reused, silent, half := r.dialFrom(2), r.dialFrom(3), r.dialFrom(4)
	r.write(half, "GET / HTTP/1.1\r\nX-Slow: ")
	r.awaitConnections(open, 8, 5)
	r.expect(reused.ask(head("GET /")), http.StatusOK, "")
	for _, idlest := range []wire{silent, half} {
		r.awaitConnections(open, 8, 5)
		r.expect(r.dialFrom(5).ask(head("GET /")), http.StatusOK, "")
		r.expectClosed(idlest)
	}
	// An address at its own bound displaces its own.
	r.awaitConnections(open, 8, 5)
	r.expect(r.dialFrom(5).ask(head("GET /")), http.StatusOK, "")
	r.expect(reused.ask(head("GET /")), http.StatusOK, "")
	v.awaitLoad(5, 0)
}

func TestAWebSocketCountsUntilItCloses(t *testing.T) {
	r := newRig(t, path{})
	open, v, _ := r.bounded()
	socket, _, err := websocket.Dial(r.ctx, "ws://"+testHost+"/socket", &websocket.DialOptions{HTTPClient: r.client})
	r.must(err)
	r.hold(v, 1)
	r.expectClosed(r.dialFrom(1))
	r.must(socket.CloseNow())
	r.awaitConnections(open, 1, 1)
}

func TestAnHTTP2ConnectionIsBusyUntilItsLastStreamEnds(t *testing.T) {
	r := newRig(t, path{clientH2: true})
	open, v, answer := r.bounded()
	held := r.begin(r.request(http.MethodGet, "/hold", nil))
	v.awaitLoad(1, 0)
	r.expect(r.get("/"), http.StatusOK, "")
	v.awaitLoad(1, 0)
	r.hold(v, 1)
	r.expectClosed(r.dialFrom(1))
	answer.send()
	answer.send()
	r.expect(<-held, http.StatusOK, "")
	r.awaitConnections(open, 2, 0)
}

func TestAClientIsAnIPv4AddressOrAnIPv6Network(t *testing.T) {
	for pair, same := range map[string]bool{
		"192.0.2.1 192.0.2.2": false, "192.0.2.1 ::ffff:192.0.2.1": true, "2001:db8::1 2001:db8::ffff:0:0:2": true, "2001:db8::1 2001:db8:0:1::1": false,
	} {
		a, b, _ := strings.Cut(pair, " ")
		if got := networkOf(&net.TCPAddr{IP: net.ParseIP(a)}) == networkOf(&net.TCPAddr{IP: net.ParseIP(b)}); got != same {
			t.Errorf("%s: the same client is %v", pair, got)
		}
	}
}
