package upstream

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// An h2Peer speaks HTTP/2 frame by frame.
type h2Peer struct {
	peer
	frames *http2.Framer
}

func (r *rig) acceptH2() h2Peer {
	r.Helper()
	p := r.accept()
	_, err := p.in.Discard(len(http2.ClientPreface))
	r.must(err)
	frames := http2.NewFramer(p, p.in)
	r.must(frames.WriteSettings())
	return h2Peer{p, frames}
}

// next skips to the next frame of a kind, and returns its stream.
func (p h2Peer) next(kind http2.FrameType) uint32 {
	p.rig.Helper()
	for {
		frame, err := p.frames.ReadFrame()
		p.rig.must(err)
		if frame.Header().Type == kind {
			return frame.Header().StreamID
		}
	}
}

func (p h2Peer) answer(stream uint32, status string, end bool) {
	p.rig.Helper()
	var block bytes.Buffer
	p.rig.must(hpack.NewEncoder(&block).WriteField(hpack.HeaderField{Name: ":status", Value: status}))
	p.rig.must(p.frames.WriteHeaders(http2.HeadersFrameParam{
		StreamID: stream, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: end,
	}))
}

// A slowToNotice socket keeps the connection's end from its reader until the test is over.
type slowToNotice struct {
	*net.TCPConn
	ctx context.Context
}

func (s slowToNotice) Read(p []byte) (int, error) {
	n, err := s.TCPConn.Read(p)
	if err != nil {
		<-s.ctx.Done()
	}
	return n, err
}

func TestH2CSendsNothingToAProgramThatHasEnded(t *testing.T) {
	r := newRig(t, true)
	sockets := make(chan net.Conn, 1)
	r.wrap = func(socket *net.TCPConn) net.Conn {
		sockets <- socket
		return slowToNotice{socket, r.ctx}
	}
	done := r.begin(r.call(http.MethodGet, ""))
	p := r.acceptH2()
	p.answer(p.next(http2.FrameHeaders), "200", true)
	r.expect(done, "")
	r.must(errors.Join(r.listener.Close(), p.Close()))
	r.awaitNews(<-sockets)

	call := r.call(http.MethodPost, "body")
	got := <-r.begin(call)
	if left, _ := io.ReadAll(call.Request.Body); !errors.Is(got.err, ErrNotSent) || string(left) != "body" {
		t.Errorf("got %v, and %q is left of the body", got, left)
	}
}

func TestH2CDoesNotRepeatARequestWithoutItsBody(t *testing.T) {
	r := newRig(t, true)
	done := r.begin(r.call(http.MethodPost, "body"))
	p := r.acceptH2()
	r.must(p.frames.WriteRSTStream(p.next(http2.FrameData), http2.ErrCodeRefusedStream))
	if got := <-done; got.err == nil || errors.Is(got.err, ErrNotSent) || r.ctx.Err() != nil {
		t.Errorf("got %v", got)
	}
}

func TestH2CRefusesAStatusOutOfRange(t *testing.T) {
	r := newRig(t, true)
	var p h2Peer
	for n, status := range []string{"42", "1000"} {
		done := r.begin(r.call(http.MethodGet, ""))
		if n == 0 {
			p = r.acceptH2()
		}
		p.answer(p.next(http2.FrameHeaders), status, true)
		if got := <-done; got.err == nil {
			t.Errorf("status %s was accepted", status)
		}
	}
}

func TestH2CEndsAStreamWhoseBodyIsPaused(t *testing.T) {
	r := newRig(t, true)
	ctx, timeUp := context.WithCancel(r.ctx)
	defer timeUp()
	body, feed := io.Pipe()
	defer func() { _ = feed.Close() }()
	req := r.call(http.MethodPost, "").Request.WithContext(ctx)
	req.Body, req.ContentLength = body, -1
	opened := make(chan *http.Response, 1)
	go func() {
		res, _ := r.client.Do(Call{Request: req}) //nolint:bodyclose // closed by the receiver
		opened <- res
	}()
	p := r.acceptH2()
	p.answer(p.next(http2.FrameHeaders), "200", false)
	res := <-opened
	if res == nil {
		t.Fatal("no response")
	}
	defer func() { _ = res.Body.Close() }()
	timeUp()
	p.next(http2.FrameRSTStream)
	if _, err := io.ReadAll(res.Body); err == nil {
		t.Error("the response ended cleanly")
	}
}

// The listener takes connections and says nothing, as a node that is gone does to one that is open.
func TestASilentSidecarFailsItsRequestsBeforeTheirTimeout(t *testing.T) {
	t.Parallel()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = listener.Close() }()
	client := NewForSidecar(func(context.Context) (net.Conn, error) { return net.Dial("tcp", listener.Addr().String()) }, true, "key")
	defer client.Close()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://instance/", nil)
	if _, err := client.Do(Call{Request: request}); err == nil || ctx.Err() != nil {
		t.Errorf("got %v", err)
	}
}
