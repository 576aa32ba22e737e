// Package certs holds the gateway's public certificates: a host's own, the operator's shared ones,
// and those it orders from a certificate authority (CA) through ACME, in that order of preference.
// It also reads the certificates with which Rouse is a client.
package certs

import (
	"crypto/tls"
	"crypto/x509"
)

// Options configures a Store.
type Options struct {
	// Dir keeps the ACME account and the issued certificates. One Store at a time may use it.
	Dir string
	// ACME is nil if no certificate is to be ordered.
	ACME *ACME
	// Changed, if set, says that the State of one of an owner's hosts may differ. It must not block.
	Changed func(owner string)
}

// ACME names a CA. Naming one accepts its terms of service.
type ACME struct {
	// Directory is the URL of the CA's directory. Email, which may be empty, is the account's contact.
	Directory, Email string
	// Roots verifies the directory's TLS. Nil means the system's.
	Roots *x509.CertPool
}

// Host is a name to serve over TLS.
type Host struct {
	Name string
	// Own is the user's certificate. It wins even when it is unfit, so that the user hears of that.
	Own *tls.Certificate
	// Issue allows an order when there is neither Own nor a shared certificate.
	Issue bool
}

// Source says where a host's certificate comes from.
type Source int

// The sources. A host is Issued from the moment it waits for its first order.
const (
	None Source = iota
	Own
	Shared
	Issued
)

// State describes a host's certificate. An unknown host has the zero State.
type State struct {
	Source Source
	// Ready means that handshakes get a certificate that covers the host and is valid now.
	Ready bool
	// Err gives a cause and a remedy in one sentence. It goes with Ready when a renewal has failed.
	Err error
}
