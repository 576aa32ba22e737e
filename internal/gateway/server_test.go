package gateway

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// pipes is a listener whose connections a fake clock can wait for.
type pipes chan net.Conn

func (p pipes) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipes) Addr() net.Addr { return nil }

func (p pipes) Close() error {
	close(p)
	return nil
}

func TestAClientHasItsTimeAndNoMore(t *testing.T) {
	for name, c := range map[string]struct {
		before, after string
		within, past  time.Duration
	}{
		"for a header":            {"GET / HTTP/1.1\r\nHost: a\r\n", "\r\n", 29 * time.Second, 31 * time.Second},
		"between two requests":    {head("GET /"), head("GET /"), 659 * time.Second, 661 * time.Second},
		"for a body nobody wants": {head("POST /", "Content-Length: 1"), "x", 29 * time.Second, 61 * time.Second},
	} {
		for pause, served := range map[time.Duration]bool{c.within: true, c.past: false} {
			synctest.Test(t, func(t *testing.T) {
				server, listener := newServer(say("ok"), newConnections(8, clientPatience)), make(pipes)
				defer func() { _ = server.Close() }()
				go func() { _ = server.Serve(listener) }()
				near, far := net.Pipe()
				listener <- far
				in := bufio.NewReader(near)
				if _, _ = io.WriteString(near, c.before); c.before == c.after {
					read(http.ReadResponse(in, nil))
				}
				time.Sleep(pause)
				_, _ = io.WriteString(near, c.after)
				if got := read(http.ReadResponse(in, nil)); (got.body == "ok") != served {
					t.Errorf("%s, after %v: got %+v", name, pause, got)
				}
			})
		}
	}
}

func TestWhatIsLeftOfABodyIsDroppedUpToALimit(t *testing.T) {
	for size, kept := range map[int]bool{leftoverBytes - 1: true, leftoverBytes + 1: false} {
		synctest.Test(t, func(t *testing.T) {
			server, listener := newServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				(&upload{w: w, in: r, leftover: leftoverBytes}).finish()
			}), newConnections(8, clientPatience)), make(pipes)
			defer func() { _ = server.Close() }()
			go func() { _ = server.Serve(listener) }()
			near, far := net.Pipe()
			listener <- far
			go func() {
				_, _ = io.WriteString(near, head("POST /", fmt.Sprint("Content-Length: ", size))+strings.Repeat("x", size))
			}()
			res, err := http.ReadResponse(bufio.NewReader(near), nil)
			if err != nil || res.Close == kept {
				t.Errorf("%d bytes: got %+v, with error %v", size, res, err)
			}
			time.Sleep(time.Second) // in which the server closes gently
		})
	}
}
