// Package pki has the keys of the embedded API: its certificate authority, and the one that seals
// Secrets. The certificates that the authority signs are not stored, but made afresh.
package pki

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"path/filepath"
	"time"

	"rouse.dev/rouse/internal/certs/keys"
	"rouse.dev/rouse/internal/datadir"
)

// Pair is a certificate and its private key, both in PEM.
type Pair struct{ Cert, Key []byte }

// Authority signs serving and client certificates.
type Authority struct{ ca tls.Certificate }

// Open loads the authority from dir, and creates it the first time.
func Open(dir string) (*Authority, error) {
	// One file holds the certificate and the key, so that a crash cannot leave half a pair.
	path := filepath.Join(dir, "ca.pem")
	data, err := datadir.ReadOrCreate(path, newAuthority)
	if err != nil {
		return nil, err
	}
	ca, err := tls.X509KeyPair(data, data)
	if err != nil {
		return nil, fmt.Errorf("%s is damaged (%w); restore it, or remove it to get a new authority, which earlier kubeconfigs will not match", path, err)
	}
	return &Authority{ca}, nil
}

func newAuthority() ([]byte, error) {
	pair, err := sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "rouse-ca"},
		// A machine with no battery for its clock may start far in the past.
		NotBefore:             time.Unix(0, 0),
		NotAfter:              time.Now().AddDate(100, 0, 0),
		KeyUsage:              x509.KeyUsageCertSign,
		IsCA:                  true,
		BasicConstraintsValid: true,
	}, nil)
	return append(pair.Cert, pair.Key...), err
}

// Cert returns the authority's certificate in PEM.
func (a *Authority) Cert() []byte { return keys.EncodeCertificates(a.ca.Leaf.Raw) }

// Expires returns the end of the authority.
func (a *Authority) Expires() time.Time { return a.ca.Leaf.NotAfter }

// Server issues a serving certificate for host names and IP addresses.
func (a *Authority) Server(until time.Time, hosts ...string) (Pair, error) {
	cert := a.leaf(until, pkix.Name{CommonName: "rouse-api"}, x509.ExtKeyUsageServerAuth)
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			cert.IPAddresses = append(cert.IPAddresses, ip)
		} else {
			cert.DNSNames = append(cert.DNSNames, host)
		}
	}
	return sign(cert, &a.ca)
}

// Client issues a certificate that the API takes as a user in some groups.
func (a *Authority) Client(until time.Time, user string, groups ...string) (Pair, error) {
	return sign(a.leaf(until, pkix.Name{CommonName: user, Organization: groups}, x509.ExtKeyUsageClientAuth), &a.ca)
}

func (a *Authority) leaf(until time.Time, subject pkix.Name, usage x509.ExtKeyUsage) *x509.Certificate {
	return &x509.Certificate{
		Subject:     subject,
		NotBefore:   a.ca.Leaf.NotBefore,
		NotAfter:    until,
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{usage},
	}
}

// sign gives cert a new key. With no issuer, it signs itself.
func sign(cert *x509.Certificate, issuer *tls.Certificate) (Pair, error) {
	key, keyPEM, err := keys.New()
	if err != nil {
		return Pair{}, err
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: cert, PrivateKey: key}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, cert, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		return Pair{}, err
	}
	return Pair{keys.EncodeCertificates(certDER), keyPEM}, nil
}
