package gateway

import (
	"log"
	"log/slog"
	"net/http"
	"strings"
	"time"
)

const (
	headerTimeout  = 30 * time.Second
	maxHeaderBytes = 64 << 10
	// keepAlive is longer than the idle time of common load balancers, so that they close first.
	keepAlive = 11 * time.Minute
)

// Server returns a server for the gateway that speaks HTTP/1.1 and HTTP/2, with TLS or without.
func (g *Gateway) Server() *http.Server { return NewServer(g) }

// NewServer is Server for a handler that stands before a gateway.
func NewServer(handler http.Handler) *http.Server {
	protocols := new(http.Protocols)
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{
		Handler:           handler,
		Protocols:         protocols,
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       keepAlive,
		MaxHeaderBytes:    maxHeaderBytes,
		ErrorLog:          log.New(serverLog{}, "", 0),
	}
}

// serverLog leaves out failed handshakes, with which anyone could fill the log.
type serverLog struct{}

func (serverLog) Write(line []byte) (int, error) {
	if text := strings.TrimSpace(string(line)); !strings.HasPrefix(text, "http: TLS handshake error") {
		slog.Warn(text)
	}
	return len(line), nil
}
