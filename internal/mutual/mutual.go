// Package mutual is the TLS between the gateways and one sidecar. Each end is an authority of its own,
// derived from a secret of that Pod, and issues its own certificates. So nothing is ordered, stored or
// mounted, and what the sidecar knows does not let anyone pass for a gateway.
package mutual

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"math/big"
	"sync"
	"time"
)

const (
	serverName = "sidecar.rouse.dev"
	// A certificate is replaced, with its key, after renewal. It is good for validity before and after its
	// making, so that nodes' clocks may differ.
	renewal, validity = time.Hour, 24 * time.Hour
)

// Credentials are what one end knows.
type Credentials struct {
	// Seed is the private key of its authority, and Peer the certificate of the other's, in DER.
	Seed, Peer []byte
}

// ForGateway returns a gateway's end for the Pod that has this secret.
func ForGateway(secret string) Credentials { return derive(secret, "gateway", "sidecar") }

// ForSidecar returns the other end.
func ForSidecar(secret string) Credentials { return derive(secret, "sidecar", "gateway") }

func derive(secret, self, peer string) Credentials {
	own, other := sha256.Sum256([]byte(self+"/"+secret)), sha256.Sum256([]byte(peer+"/"+secret))
	key := ed25519.NewKeyFromSeed(other[:])
	der, _ := x509.CreateCertificate(nil, authority(), authority(), key.Public(), key) // only a template can be wrong
	return Credentials{own[:], der}
}

// authority lasts as long as its Pod. Pods outlive an upgrade, so its name must stay.
func authority() *x509.Certificate {
	return &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: "rouse"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, time.December, 31, 0, 0, 0, 0, time.UTC),
	}
}

// Config is for either end. It makes no certificate before the first handshake.
func (c Credentials) Config() (*tls.Config, error) {
	peer, err := x509.ParseCertificate(c.Peer)
	if err != nil || len(c.Seed) != ed25519.SeedSize {
		return nil, errors.New("the keys for TLS are malformed")
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(peer)
	own := &issuer{seed: c.Seed}
	config := &tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: serverName, Time: time.Now,
		RootCAs: trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert,
		// On an idle connection a ticket would look like a program that has spoken out of turn.
		SessionTicketsDisabled: true,
	}
	config.GetCertificate = func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return own.current(config.Time()) }
	config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return own.current(config.Time()) }
	return config, nil
}

type issuer struct {
	seed []byte

	mu   sync.Mutex
	cert *tls.Certificate
	made time.Time
}

func (i *issuer) current(now time.Time) (*tls.Certificate, error) {
	i.mu.Lock()
	defer i.mu.Unlock()
	// By the wall clock, as the other end judges: it may have been set, or the machine suspended.
	if now = now.Round(0); i.cert != nil && now.Sub(i.made).Abs() < renewal {
		return i.cert, nil
	}
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		return nil, err
	}
	der, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		DNSNames: []string{serverName}, NotBefore: now.Add(-validity), NotAfter: now.Add(validity),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}, authority(), public, ed25519.NewKeyFromSeed(i.seed))
	if err != nil {
		return nil, err
	}
	i.cert, i.made = &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: private}, now
	return i.cert, nil
}
