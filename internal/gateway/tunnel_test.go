package gateway

import (
	"io"
	"net"
	"net/http"
	"testing"

	"github.com/coder/websocket"
)

func echoMessages(w http.ResponseWriter, req *http.Request) {
	socket, err := websocket.Accept(w, req, &websocket.AcceptOptions{Subprotocols: []string{"echo"}})
	if err != nil {
		return
	}
	defer func() { _ = socket.CloseNow() }()
	for {
		kind, message, err := socket.Read(req.Context())
		if err != nil || socket.Write(req.Context(), kind, message) != nil {
			return
		}
	}
}

func (r *rig) tryWebSocket() (*websocket.Conn, error) {
	options := &websocket.DialOptions{HTTPClient: r.client, Subprotocols: []string{"echo"}}
	socket, _, err := websocket.Dial(r.ctx, "ws://"+testHost, options) //nolint:bodyclose // the socket owns it
	if err == nil {
		r.Cleanup(func() { _ = socket.CloseNow() })
	}
	return socket, err
}

func (r *rig) webSocket() *websocket.Conn {
	r.Helper()
	socket, err := r.tryWebSocket()
	r.must(err)
	return socket
}

func (r *rig) expectEcho(socket *websocket.Conn) {
	r.Helper()
	r.must(socket.Write(r.ctx, websocket.MessageText, []byte("ping")))
	if _, got, err := socket.Read(r.ctx); err != nil || string(got) != "ping" {
		r.Fatalf("got %q with error %v", got, err)
	}
}

// switchTo answers 101, and gives the connection to talk.
func switchTo(protocol string, talk func(net.Conn)) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		socket, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer func() { _ = socket.Close() }()
		_, _ = io.WriteString(socket, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: "+protocol+"\r\n\r\nhello")
		talk(socket)
	}
}

var askForChat = head("GET /", "Connection: Upgrade", "Upgrade: chat")

func (r *rig) chat() wire {
	r.Helper()
	wire := r.dial()
	r.expect(wire.ask(askForChat), http.StatusSwitchingProtocols, "")
	r.expectNext(wire.in, "hello")
	return wire
}

func TestAWebSocketHoldsASlotUntilItCloses(t *testing.T) {
	for _, h2c := range []bool{false, true} {
		r := newRig(t, path{programH2: h2c})
		v := r.deploy(echoMessages, limit(1))
		socket := r.webSocket()
		if r.expectEcho(socket); socket.Subprotocol() != "echo" {
			t.Errorf("subprotocol %q", socket.Subprotocol())
		}
		plain := r.begin(r.request(http.MethodGet, "/", nil))
		v.awaitLoad(1, 1)
		r.must(socket.Close(websocket.StatusNormalClosure, ""))
		if got := <-plain; got.status != http.StatusUpgradeRequired {
			t.Errorf("got %d with error %v, want the program's refusal", got.status, got.err)
		}
	}
}

func TestAWebSocketOutlivesTheTimeouts(t *testing.T) {
	r := newRig(t, path{})
	r.deploy(echoMessages, briefTimeout, timeouts["idle"], limit(1))
	var socket *websocket.Conn
	await(t, "an upgrade in time", func() bool {
		socket, _ = r.tryWebSocket()
		return socket != nil
	})
	r.expect(r.get("/"), http.StatusGatewayTimeout, "request timeout")
	r.expectEcho(socket)
}

func TestAWebSocketOutlivesTheStartOfADrainButNotAStop(t *testing.T) {
	r := newRig(t, path{})
	v := r.deploy(echoMessages)
	socket := r.webSocket()
	r.pools.Remove(v.key)
	r.expectEcho(socket)
	r.pools.Close(r.ctx)
	if _, _, err := socket.Read(r.ctx); err == nil || r.ctx.Err() != nil {
		t.Errorf("the WebSocket was not cut: %v", err)
	}
}

func TestATunnelPassesAHalfClose(t *testing.T) {
	r := newRig(t, path{})
	r.deploy(switchTo("chat", func(socket net.Conn) {
		all, _ := io.ReadAll(socket)
		_, _ = socket.Write(all)
	}))
	wire := r.chat()
	r.write(wire, "last words")
	r.must(wire.CloseWrite())
	if got, err := io.ReadAll(wire.in); err != nil || string(got) != "last words" {
		t.Errorf("got %q with error %v", got, err)
	}
}

func TestATunnelsSlotOutlastsAClientThatVanishes(t *testing.T) {
	r := newRig(t, path{})
	told, finish := r.signal(), r.signal()
	v := r.deploy(switchTo("chat", func(socket net.Conn) {
		_, _ = io.ReadAll(socket)
		told.send()
		finish.wait()
	}), limit(1))
	wire := r.chat()
	r.must(wire.SetLinger(0))
	r.must(wire.Close())
	r.receive(told)
	next := r.dial()
	r.write(next, askForChat)
	v.awaitLoad(1, 1)
	finish.send()
	r.expect(next.ask(""), http.StatusSwitchingProtocols, "")
}

func TestATunnelThatOnlyWritesEndsWithItsClient(t *testing.T) {
	r := newRig(t, path{})
	ended := r.signal()
	v := r.deploy(switchTo("chat", func(socket net.Conn) {
		defer ended.send()
		for part := make([]byte, 4096); ; {
			if _, err := socket.Write(part); err != nil {
				return
			}
		}
	}), limit(1))
	r.must(r.chat().Close())
	r.receive(ended)
	v.awaitLoad(0, 0)
}

func TestASwitchThatNobodyAskedForGives502(t *testing.T) {
	r := newRig(t, path{})
	v := r.deploy(switchTo("other", func(net.Conn) {}))
	r.expect(r.get("/"), http.StatusBadGateway, dropped)
	r.expect(r.dial().ask(askForChat), http.StatusBadGateway, dropped)
	v.awaitLoad(0, 0)
}
