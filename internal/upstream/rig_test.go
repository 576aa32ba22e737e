package upstream

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"rouse.dev/rouse/internal/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// patience turns a hang into a failure. It is far above any expected time.
const patience = time.Minute

// A rig is a client and a listener on loopback. The test plays the program, a step at a time.
type rig struct {
	*testing.T
	ctx      context.Context
	client   *Client
	listener *net.TCPListener
	wrap     func(*net.TCPConn) net.Conn // of the client's sockets, if set
}

func newRig(t *testing.T, h2c bool) *rig {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	r := &rig{T: t, ctx: ctx}
	var err error
	r.listener, err = net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	r.must(err)
	r.must(r.listener.SetDeadline(time.Now().Add(patience)))
	r.client = New(r.dial, h2c)
	t.Cleanup(func() {
		r.client.Close()
		_ = r.listener.Close()
	})
	return r
}

func (r *rig) dial(ctx context.Context) (net.Conn, error) {
	// A port that the listener has given up may be another's by now.
	if err := r.listener.SetDeadline(time.Now().Add(patience)); err != nil {
		return nil, err
	}
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", r.listener.Addr().String())
	if err != nil || r.wrap == nil {
		return socket, err
	}
	return r.wrap(socket.(*net.TCPConn)), nil
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) call(method, body string) Call {
	req, err := http.NewRequestWithContext(r.ctx, method, "http://instance/", nil)
	r.must(err)
	if body != "" {
		req.Body, req.ContentLength = io.NopCloser(strings.NewReader(body)), int64(len(body))
	}
	return Call{Request: req}
}

type result struct {
	body string
	err  error
}

func (r *rig) begin(call Call) <-chan result {
	done := make(chan result, 1)
	go func() {
		res, err := r.client.Do(call)
		if err != nil {
			done <- result{err: err}
			return
		}
		body, err := io.ReadAll(res.Body)
		_ = res.Body.Close()
		done <- result{string(body), err}
	}()
	return done
}

func (r *rig) expect(done <-chan result, want string) {
	r.Helper()
	if got := <-done; got.err != nil || got.body != want {
		r.Fatalf("got %q with error %v, want %q", got.body, got.err, want)
	}
}

// A peer is the program's end of a connection.
type peer struct {
	*net.TCPConn
	rig *rig
	in  *bufio.Reader
}

func (r *rig) accept() peer {
	r.Helper()
	socket, err := r.listener.AcceptTCP()
	r.must(err)
	r.Cleanup(func() { _ = socket.Close() })
	r.must(socket.SetDeadline(time.Now().Add(patience)))
	return peer{socket, r, bufio.NewReader(socket)}
}

// hear reads one HTTP/1.1 request.
func (p peer) hear() peer {
	p.rig.Helper()
	req, err := http.ReadRequest(p.in)
	p.rig.must(err)
	_, err = io.Copy(io.Discard, req.Body)
	p.rig.must(err)
	return p
}

// say ignores errors, as a client may close on what it cannot accept.
func (p peer) say(text string) peer {
	_, _ = io.WriteString(p, text)
	return p
}

func (p peer) expectEnd() {
	p.rig.Helper()
	if rest, err := io.ReadAll(p.in); err != nil || len(rest) > 0 {
		p.rig.Fatalf("read %q with error %v, want the connection's end", rest, err)
	}
}

// awaitNews waits until what the program did has reached the client's socket.
func (r *rig) awaitNews(socket net.Conn) {
	r.Helper()
	var p peeker
	p.attach(socket)
	testenv.Eventually(r.T, func() error {
		if data, ended := p.peek(); !data && !ended {
			return io.ErrNoProgress
		}
		return nil
	})
}
