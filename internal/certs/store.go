package certs

import (
	"crypto/tls"
	"net/http"
)

// Store chooses, orders and renews certificates.
type Store struct{}

// Open returns a Store with no hosts.
func Open(Options) (*Store, error) { return &Store{}, nil }

// Close stops the orders and waits for them.
func (s *Store) Close() {}

// Set replaces all of an owner's hosts; nil withdraws them.
func (s *Store) Set(owner string, hosts []Host) {}

// SetShared replaces the operator's certificates.
func (s *Store) SetShared([]*tls.Certificate) {}

// State describes a host's certificate.
func (s *Store) State(host string) State { return State{} }

// TLSConfig returns the configuration for the HTTPS listener.
func (s *Store) TLSConfig() *tls.Config { return &tls.Config{} }

// Challenges answers HTTP-01 challenges and passes every other request to next.
func (s *Store) Challenges(next http.Handler) http.Handler { return next }

// Parse reads a certificate chain and its key.
func Parse(certPEM, keyPEM []byte) (*tls.Certificate, error) {
	cert, err := tls.X509KeyPair(certPEM, keyPEM)
	return &cert, err
}
