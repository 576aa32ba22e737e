package serving

import (
	"crypto/tls"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"

	"rouse.dev/rouse/internal/certs"
	"rouse.dev/rouse/internal/controller/loop"
)

// Reasons of CertificateProvisioned.
const provisionFailed, tlsNotEnabled = "CertificateProvisionFailed", "TLSNotEnabled"

var httpsOff = failed(provisionFailed, "HTTPS is off: start Rouse with --https, or remove TLS from the spec.")

// ownCertificates has the certificate of each owner that names a Secret. The last good one stays in
// use when the Secret is deleted, or gets one that clients would refuse.
type ownCertificates struct {
	mu      sync.Mutex
	byOwner map[string]ownCertificate
}

type ownCertificate struct {
	secret, version string
	cert            *tls.Certificate
	early           bool // the Secret has a successor that is not valid yet; no event will say when it is
}

func (o *ownCertificates) forget(owner string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.byOwner, owner)
}

// certificateOf takes the name of the Secret for an owner's host, or "" if it has none.
func (c *Controllers) certificateOf(owner, namespace, name, host string) (*tls.Certificate, verdict) {
	if name == "" {
		c.own.forget(owner)
		return nil, fine
	}
	c.own.mu.Lock()
	defer c.own.mu.Unlock()
	last := c.own.byOwner[owner]
	if last.early {
		last.early = false
		c.own.byOwner[owner] = last
	}
	secret := loop.Sources{Cache: c.client}.Secret(namespace, name)
	switch {
	case c.Certificates == nil:
		return nil, httpsOff
	case secret == nil:
		return last.cert, failed(provisionFailed, "The Secret %q does not exist: create it with `rouse secret tls`.", name)
	case last.secret == name && last.version == secret.ResourceVersion:
		return last.cert, fine
	}
	cert, err := certificateIn(secret)
	if now := time.Now(); err == nil && last.cert != nil && certs.Check(last.cert, host, now) == nil {
		err = certs.Check(cert, host, now)
		last.early = now.Before(cert.Leaf.NotBefore)
		c.own.byOwner[owner] = last
	}
	if err != nil {
		return last.cert, failed(provisionFailed, "The Secret %q will not do: %v.", name, err)
	}
	c.own.byOwner[owner] = ownCertificate{secret: name, version: secret.ResourceVersion, cert: cert}
	return cert, fine
}

func certificateIn(secret *corev1.Secret) (*tls.Certificate, error) {
	return certs.Parse(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
}

func (c *Controllers) awaitsCertificate(owner string) bool {
	c.own.mu.Lock()
	defer c.own.mu.Unlock()
	return c.own.byOwner[owner].early
}
