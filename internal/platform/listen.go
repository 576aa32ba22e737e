//go:build linux

package platform

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"syscall"
	"time"
)

// listen binds the address that a flag gave, and also returns it as bound.
func (p *Platform) listen(flag, address string) (net.Listener, string, error) {
	listener, err := net.Listen("tcp", address)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, "", fmt.Errorf("%s is in use: stop the program that listens there, or choose another address with %s", address, flag)
	}
	if err != nil {
		return nil, "", fmt.Errorf("cannot listen on %q (%w): give %s an address of this machine, as HOST:PORT", address, err, flag)
	}
	p.onClose(func() error {
		_ = listener.Close() // its server has done so, if it got that far
		return nil
	})
	return listener, listener.Addr().String(), nil
}

func portOf(listener net.Listener) uint16 { return listener.Addr().(*net.TCPAddr).AddrPort().Port() }

// serve runs a server until the stop, which gives its requests the time of grace to finish.
func (p *Platform) serve(server *http.Server, listener net.Listener, grace time.Duration) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			p.fail(fmt.Errorf("serving on %s: %w", listener.Addr(), err))
		}
	}()
	p.onStop(func(hurry context.Context) error {
		ctx, cancel := context.WithTimeout(hurry, grace)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
		<-done
		return nil
	})
}

func (p *Platform) adminServer() *http.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "ok\n") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if !p.ready.Load() {
			http.Error(w, "starting or stopping", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok\n")
	})
	return &http.Server{Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute}
}
