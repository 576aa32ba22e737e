package gateway

import (
	"context"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"rouse.dev/rouse/internal/socket"
)

const (
	maxHeaderBytes = 64 << 10
	// keepAlive is longer than the idle time of common load balancers, so that they close first.
	keepAlive = 11 * time.Minute
	// clientPatience is how long a client may keep the gateway waiting: for a handshake, for a header, and
	// for each leastProgress of a body.
	clientPatience = 30 * time.Second
	// An HTTP/2 connection has room for the unread bodies of all of its streams, or those that wait for a
	// slot would stall those that have one.
	maxStreams, streamWindow = 250, 256 << 10
	linkConnections          = 4096
)

// allConnections is one for all servers, as they draw on one process's descriptors.
var allConnections = sync.OnceValue(func() *connections { return newConnections(socket.Capacity(), clientPatience) })

// Server returns a server for the gateway that speaks HTTP/1.1 and HTTP/2, with TLS or without.
func (g *Gateway) Server() *http.Server { return NewServer(g) }

// NewServer is Server for a handler that stands before a gateway. Whoever replaces its ConnState does
// without the limits on connections.
func NewServer(handler http.Handler) *http.Server { return newServer(handler, allConnections()) }

// NewLinkServer is NewServer for the platform's own calls, whose connections no flood of clients takes away.
func NewLinkServer(handler http.Handler) *http.Server {
	return newServer(handler, newConnections(linkConnections, clientPatience))
}

func newServer(handler http.Handler, open *connections) *http.Server {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if c := connectionOf(r.Context()); c != nil {
				c.begin()
				defer c.end()
			}
			if r.ProtoMajor == 2 && r.ContentLength != 0 {
				// What is unread would stay in memory for as long as the client holds up the response.
				defer func(body io.Closer) { _ = body.Close() }(r.Body)
			}
			handler.ServeHTTP(w, r)
		}),
		ConnContext: func(ctx context.Context, conn net.Conn) context.Context {
			return context.WithValue(ctx, originKey{}, origin{open, conn})
		},
		ConnState:         open.observe,
		Protocols:         protocols,
		ReadHeaderTimeout: open.patience,
		IdleTimeout:       keepAlive,
		MaxHeaderBytes:    maxHeaderBytes,
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: maxStreams, MaxReadFrameSize: 16 << 10,
			MaxReceiveBufferPerStream: streamWindow, MaxReceiveBufferPerConnection: maxStreams * streamWindow,
			// HTTP/2 has no timeout for a header, but a client that is in the middle of one cannot answer a ping.
			SendPingTimeout: 2 * open.patience, PingTimeout: 2 * open.patience, WriteByteTimeout: open.patience,
		},
		ErrorLog: log.New(serverLog{}, "", 0),
	}
}

// serverLog leaves out the faults of clients, with which anyone could fill the log.
type serverLog struct{}

func (serverLog) Write(line []byte) (int, error) {
	text := strings.TrimSpace(string(line))
	for _, prefix := range []string{"http: TLS handshake error", "http2: server", "http2: received GOAWAY", "timeout waiting for"} {
		if strings.HasPrefix(text, prefix) {
			return len(line), nil
		}
	}
	slog.Warn(text)
	return len(line), nil
}
