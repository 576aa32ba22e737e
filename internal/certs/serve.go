package certs

import (
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/mholt/acmez/v3"
)

const challengePath = "/.well-known/acme-challenge/"

// TLSConfig returns a new configuration for an HTTPS listener, which also answers TLS-ALPN-01
// challenges. A handshake reads only memory, and fails if it names no host that has a certificate.
func (s *Store) TLSConfig() *tls.Config {
	// Having no certificate, this one ends a handshake with the alert "unrecognized name".
	refusal := &tls.Config{MinVersion: tls.VersionTLS12, SessionTicketsDisabled: true}
	return &tls.Config{
		MinVersion: tls.VersionTLS12,
		NextProtos: []string{"h2", "http/1.1", acmez.ACMETLS1Protocol},
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
			return s.certificate(hello), nil
		},
		// A resumed session asks for no certificate, and would outlive its host.
		GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			if s.certificate(hello) == nil {
				return refusal, nil
			}
			return nil, nil
		},
	}
}

func (s *Store) certificate(hello *tls.ClientHelloInfo) *tls.Certificate {
	name := canonical(hello.ServerName)
	if slices.Equal(hello.SupportedProtos, []string{acmez.ACMETLS1Protocol}) {
		return s.challenges.find(name).cert
	}
	return s.Serving(name)
}

// Challenges answers the HTTP-01 challenges of the Store's own orders. Every other request goes to
// next, so an application can run an ACME client of its own.
func (s *Store) Challenges(next http.Handler) http.Handler {
	if s.ca == nil {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if token, ok := strings.CutPrefix(r.URL.Path, challengePath); ok && r.Method == http.MethodGet {
			name, _, err := net.SplitHostPort(r.Host)
			if err != nil {
				name = r.Host
			}
			if c := s.challenges.find(canonical(name)); c.body != "" && c.token == token {
				w.Header().Set("Content-Type", "text/plain")
				_, _ = io.WriteString(w, c.body)
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}
