package upstream

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"sync"
	"sync/atomic"
)

func newH2C(dial func(context.Context) (net.Conn, error)) *http.Transport {
	protocols := new(http.Protocols)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Transport{
		Protocols:              protocols,
		DialContext:            func(ctx context.Context, _, _ string) (net.Conn, error) { return dial(ctx) },
		DisableCompression:     true,
		MaxResponseHeaderBytes: maxHeaderBytes,
	}
}

// doH2C differs from HTTP/1.1 in how it lingers. A stream that is reset never says when its handler
// has ended, so a lingering call is cancelled only once the program has begun to answer.
func (c *Client) doH2C(call Call) (*http.Response, error) {
	client := call.Request.Context()
	parent := client
	if call.Linger != nil {
		parent = call.Linger
	}
	ctx, cancel := context.WithCancel(parent)

	// The transport calls from its own goroutine, perhaps after a cancelled RoundTrip has returned.
	var mu sync.Mutex
	informational := call.Informational
	var stale atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		// The transport may hand out a connection before its reader has seen the program's end.
		GotConn: func(info httptrace.GotConnInfo) {
			var socket peeker
			socket.attach(info.Conn)
			_, ended := socket.peek()
			stale.Store(ended)
			if ended {
				_ = info.Conn.Close()
			} else if call.Connected != nil {
				call.Connected()
			}
		},
		Got1xxResponse: func(code int, header textproto.MIMEHeader) error {
			mu.Lock()
			defer mu.Unlock()
			if code == http.StatusContinue && call.proceed != nil {
				call.proceed()
			}
			if informational != nil && code > http.StatusSwitchingProtocols {
				informational(code, http.Header(header))
			}
			return nil
		},
	})
	req := call.Request.WithContext(ctx)
	if req.Body != nil {
		body := &sharedBody{source: req.Body}
		req.Body, req.GetBody = body.open(ctx), func() (io.ReadCloser, error) { return body.reopen(ctx) }
	}
	res, err := c.h2c.RoundTrip(req)
	mu.Lock()
	informational = nil
	mu.Unlock()
	if err != nil {
		cancel()
		if stale.Load() {
			err = fmt.Errorf("%w: %w", ErrNotSent, err)
		}
		return nil, err
	}
	// A transport that waits for the program to take more of a body does not see its context end.
	closeBody := sync.OnceValue(res.Body.Close)
	context.AfterFunc(ctx, func() { _ = closeBody() })
	res.Body = &stream{res.Body, closeBody, res.ContentLength == 0, cancel, context.AfterFunc(client, cancel)}
	if err := checkStatus(res); err != nil {
		_ = res.Body.Close()
		return nil, err
	}
	return res, nil
}

type stream struct {
	io.Reader
	close   func() error
	empty   bool
	cancel  context.CancelFunc
	unwatch func() bool
}

// Buffered keeps the header of an empty response from being flushed alone: gRPC sends its errors as
// one frame that also ends the stream.
func (s *stream) Buffered() bool { return s.empty }

func (s *stream) Close() error {
	s.unwatch()
	s.cancel()
	return s.close()
}
