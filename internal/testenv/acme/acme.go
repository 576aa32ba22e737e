// Package acme runs a real certificate authority for a test: pebble, on loopback.
package acme

import (
	"crypto/x509"
	"testing"
	"time"
)

// CA is a running pebble.
type CA struct {
	// Directory is the ACME directory's URL, and RootsFile the PEM file that verifies its TLS.
	Directory, RootsFile string
}

// Option changes how the CA issues.
type Option func(*CA)

// Validity sets how long certificates last.
func Validity(time.Duration) Option { return nil }

// Start runs a CA until the test ends.
func Start(t testing.TB, httpPort, tlsPort int, address string, options ...Option) *CA { return &CA{} }

// Issuer verifies the certificates that the CA issues.
func (*CA) Issuer() *x509.CertPool { return nil }

// Stop ends the CA ahead of the test.
func (*CA) Stop() {}
