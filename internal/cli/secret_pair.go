package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"rouse.dev/rouse/internal/certs"
)

func isPairKey(key string) bool { return key == corev1.TLSCertKey || key == corev1.TLSPrivateKeyKey }

// pairOf reads a Secret of any type, since a domain may be served from one.
func pairOf(s *corev1.Secret) (*tls.Certificate, error) {
	return certs.Parse(s.Data[corev1.TLSCertKey], s.Data[corev1.TLSPrivateKeyKey])
}

// checkChangedPair guards the certificate that a Secret had, if old is one.
func (c *client) checkChangedPair(ctx context.Context, old *tls.Certificate, s *corev1.Secret) error {
	_, hasCert := s.Data[corev1.TLSCertKey]
	_, hasKey := s.Data[corev1.TLSPrivateKeyKey]
	next, err := pairOf(s)
	switch {
	case err == nil:
		return c.checkSuccessor(ctx, s.Name, old, next)
	case old == nil && hasCert && hasKey:
		c.say("Warning: no domain can use secret %s, since %v", s.Name, err)
	case old == nil:
	case hasCert && hasKey:
		return fmt.Errorf("secret %s is left as it was, since with this change %w. To replace the pair, give both files: --from-file %s=FILE --from-file %s=FILE",
			s.Name, err, corev1.TLSCertKey, corev1.TLSPrivateKeyKey)
	case s.Type == corev1.SecretTypeTLS:
		return fmt.Errorf("secret %s is left as it was, since it needs both %s and %s; to be rid of them, run %s",
			s.Name, corev1.TLSCertKey, corev1.TLSPrivateKeyKey, c.suggest(c.namespace, "secret", "delete", s.Name))
	case hasCert || hasKey:
		return fmt.Errorf("secret %s is left as it was, since it needs both %s and %s, or neither; remove them in one command",
			s.Name, corev1.TLSCertKey, corev1.TLSPrivateKeyKey)
	default:
		if hosts := c.domainsOfSecret(ctx, c.namespace, s.Name); len(hosts) > 0 {
			return fmt.Errorf("secret %s is left as it was, since domain %s has its certificate from it; first give the domain another --tls-secret", s.Name, hosts[0])
		}
	}
	return nil
}

// checkSuccessor refuses a certificate that clients would turn down where they accept the old one, which
// may be nil. The server would go on with the old one, but only until it restarts.
func (c *client) checkSuccessor(ctx context.Context, secret string, old, next *tls.Certificate) error {
	now := time.Now()
	if old == nil || certs.CheckDates(old, now) != nil {
		return nil
	}
	if err := certs.CheckDates(next, now); err != nil {
		return fmt.Errorf("secret %s is left as it was, since %w", secret, err)
	}
	for _, host := range c.domainsOfSecret(ctx, c.namespace, secret) {
		if err := certs.Check(next, host, now); err != nil && certs.Check(old, host, now) == nil {
			return fmt.Errorf("secret %s is left as it was, since domain %s uses it and %w, or choose another name", secret, host, err)
		}
	}
	// Nothing names an operator's Secret, and to drop a name from it may be meant.
	for _, name := range old.Leaf.DNSNames {
		if next.Leaf.VerifyHostname(strings.Replace(name, "*", "any", 1)) != nil {
			c.say("Warning: the old certificate covered %s, and the new one does not", name)
		}
	}
	return nil
}

func (c *client) describeCertificate(cert *tls.Certificate) {
	if err := certs.CheckDates(cert, time.Now()); err != nil {
		c.say("Warning: %v", err)
		return
	}
	c.say("The certificate is for %s, until %s", cmp.Or(strings.Join(cert.Leaf.DNSNames, ", "), "no domain"), cert.Leaf.NotAfter.Format(time.DateOnly))
}
