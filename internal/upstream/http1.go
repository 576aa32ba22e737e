package upstream

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net/http"
	"sync/atomic"
)

// errSilent means that a connection ended before any byte of a response.
var errSilent = errors.New("the program closed the connection without an answer")

func (c *Client) doHTTP1(call Call) (*http.Response, error) {
	req := call.Request
	var lost error
	if cn := c.takeIdle(); cn != nil {
		res, err := c.roundTrip(cn, call)
		if !errors.Is(err, errSilent) || !replayable(req) || req.Context().Err() != nil {
			return res, err
		}
		lost = err
	}
	socket, err := c.dial(req.Context())
	if err != nil {
		if lost != nil {
			// The request may be what ended the program. It must not go on to end the others.
			return nil, lost
		}
		return nil, err
	}
	return c.roundTrip(newConn(socket), call)
}

func replayable(req *http.Request) bool {
	switch req.Method {
	case http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace:
		return req.Body == nil
	}
	return false
}

// A trip is one request and its response on a connection. It is the response's body.
type trip struct {
	client  *Client
	conn    *conn
	call    Call
	unwatch [2]func() bool
	sent    atomic.Bool // the whole request has been written
	plain   http.Response
	left    int64     // of a plain response's body
	body    io.Reader // of any other
	keep    bool      // the response allows another request on the connection
	ended   bool      // the body has been read to its end
	closed  bool
}

func (c *Client) roundTrip(cn *conn, call Call) (*http.Response, error) {
	t := &trip{client: c, conn: cn, call: call}
	t.watch()
	if call.Connected != nil {
		call.Connected()
	}
	if call.Request.Body == nil {
		t.send()
	} else {
		// The program may answer before it has read the body, or while it does. The goroutine ends
		// with the body or the connection, and the caller owns both.
		go t.send()
	}
	res, err := t.readHeader()
	if err != nil {
		t.stopWatching()
		cn.close()
		return nil, err
	}
	if res.StatusCode == http.StatusSwitchingProtocols {
		t.stopWatching()
		res.Body = c.openTunnel(cn)
		return res, nil
	}
	t.body, t.keep, t.ended = res.Body, !res.Close, res.Body == http.NoBody || res.Body == nil && t.left == 0
	if t.unwatch[0] == nil && !t.ended {
		t.passOnLeaving()
	}
	res.Body = t
	return res, nil
}

// afterFunc spares a context that has the method the channel and the map that context.AfterFunc would make.
func afterFunc(ctx context.Context, do func()) (stop func() bool) {
	if own, ok := ctx.(interface{ AfterFunc(func()) func() bool }); ok {
		return own.AfterFunc(do)
	}
	return context.AfterFunc(ctx, do)
}

func (t *trip) watch() {
	if t.call.Linger == nil {
		t.unwatch[0] = afterFunc(t.call.Request.Context(), t.conn.close)
		return
	}
	if !t.call.Unheard {
		t.passOnLeaving()
	}
	t.unwatch[1] = afterFunc(t.call.Linger, t.conn.close)
}

func (t *trip) passOnLeaving() {
	t.unwatch[0] = afterFunc(t.call.Request.Context(), func() {
		// When the time is up, the program's answer to a half-close must not pass for its response.
		if t.call.Linger.Err() == nil {
			t.conn.closeWrite()
		}
	})
}

// stopWatching reports whether the connection was left alone.
func (t *trip) stopWatching() bool {
	intact := t.unwatch[0] == nil || t.unwatch[0]()
	return (t.unwatch[1] == nil || t.unwatch[1]()) && intact
}

// send leaves its errors for the reader to find: a program that stops reading may still have answered.
func (t *trip) send() {
	var err error
	if text, ok := appendPlainRequest(t.conn.w.AvailableBuffer(), t.call.Request); ok {
		_, err = t.conn.w.Write(text)
	} else {
		err = t.call.Request.Write(t.conn.w)
	}
	if err != nil || t.conn.w.Flush() != nil {
		t.conn.closeWrite()
		return
	}
	t.sent.Store(true)
}

func (t *trip) readHeader() (*http.Response, error) {
	t.conn.budget.N = maxHeaderBytes
	defer func() { t.conn.budget.N = math.MaxInt64 }()
	if _, err := t.conn.r.Peek(1); err != nil {
		return nil, fmt.Errorf("%w: %w", errSilent, err)
	}
	input, _ := t.conn.r.Peek(t.conn.r.Buffered())
	clear(t.conn.header)
	if size := parsePlainResponse(input, t.call.Request, t.conn.header, &t.plain); size > 0 {
		t.left = t.plain.ContentLength
		_, err := t.conn.r.Discard(size)
		return &t.plain, err
	}
	for { // the budget bounds the 1xx responses too
		res, err := http.ReadResponse(t.conn.r, t.call.Request)
		if err == nil {
			err = checkStatus(res)
		}
		switch {
		case err != nil:
			return nil, err
		case res.StatusCode >= http.StatusOK || res.StatusCode == http.StatusSwitchingProtocols:
			return res, nil
		case res.StatusCode == http.StatusContinue && t.call.proceed != nil:
			t.call.proceed()
		case res.StatusCode != http.StatusContinue && t.call.Informational != nil:
			t.call.Informational(res.StatusCode, res.Header)
		}
	}
}

// Buffered reports whether the next Read has something to go on without the network.
func (t *trip) Buffered() bool { return t.ended || t.conn.r.Buffered() > 0 }

func (t *trip) Read(p []byte) (int, error) {
	if t.closed {
		return 0, http.ErrBodyReadAfterClose
	}
	n, err := t.read(p)
	t.ended = errors.Is(err, io.EOF)
	return n, err
}

func (t *trip) read(p []byte) (n int, err error) {
	if t.body != nil {
		return t.body.Read(p)
	}
	if t.left > 0 {
		n, err = t.conn.r.Read(p[:min(int64(len(p)), t.left)])
	}
	if t.left -= int64(n); t.left == 0 {
		return n, io.EOF
	}
	if err == io.EOF {
		return n, io.ErrUnexpectedEOF
	}
	return n, err
}

func (t *trip) Close() error {
	if t.closed {
		return nil
	}
	if !t.ended && t.call.Linger != nil {
		t.conn.awaitProgram(t)
		t.keep = false
	}
	t.closed = true
	if t.stopWatching() && t.ended && t.keep && t.sent.Load() {
		t.client.putIdle(t.conn)
	} else {
		t.conn.close()
	}
	return nil
}
