package platform

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"syscall"
	"time"

	"rouse.dev/rouse/internal/certs"
	"rouse.dev/rouse/internal/socket"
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
	p.cleanup(func() {
		_ = listener.Close() // its server has done so, if it got that far
	})
	return listener, listener.Addr().String(), nil
}

func portOf(listener net.Listener) uint16 { return listener.Addr().(*net.TCPAddr).AddrPort().Port() }

func (p *Platform) openCertificates() (err error) {
	if p.options.HTTPS == "" {
		return nil
	}
	p.certs, err = certs.Open(certs.Options{Dir: p.dir.Path("certs"), ACME: p.options.ACME, Changed: func(owner string) {
		if controllers := p.serving.Load(); controllers != nil {
			controllers.CertificatesChanged(owner)
		}
	}})
	if err == nil {
		p.cleanup(p.certs.Close)
	}
	return err
}

// serveGateway takes nil for secure if there is no HTTPS.
func (p *Platform) serveGateway(plain, secure net.Listener) {
	server, listeners := p.gateway.Server(), []net.Listener{socket.Listener(plain)}
	if secure != nil {
		server.Handler, server.TLSConfig = p.certs.Challenges(server.Handler), p.certs.TLSConfig()
		listeners = append(listeners, tls.NewListener(socket.Listener(secure), p.certs.TLSConfig()))
	}
	p.serve(server, requestGrace, listeners...)
}

// serve runs a server until the stop, which gives its requests the time of grace to finish.
func (p *Platform) serve(server *http.Server, grace time.Duration, listeners ...net.Listener) {
	var serving sync.WaitGroup
	for _, listener := range listeners {
		serving.Go(func() {
			if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
				p.fail(fmt.Errorf("serving on %s: %w", listener.Addr(), err))
			}
		})
	}
	p.onStop(func(hurry context.Context) error {
		ctx, cancel := context.WithTimeout(hurry, grace)
		defer cancel()
		if server.Shutdown(ctx) != nil {
			_ = server.Close()
		}
		serving.Wait()
		return nil
	})
}
