package certs

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Check says why clients would refuse a certificate from Parse for a host, leaving aside its chain.
func Check(cert *tls.Certificate, host string, now time.Time) error {
	if cert.Leaf.VerifyHostname(host) != nil {
		return fmt.Errorf("the certificate is for %s; replace it with one that covers %s", covered(cert.Leaf), host)
	}
	if uses := cert.Leaf.ExtKeyUsage; len(uses) > 0 && !slices.Contains(uses, x509.ExtKeyUsageServerAuth) && !slices.Contains(uses, x509.ExtKeyUsageAny) {
		return fmt.Errorf("the certificate for %s is not meant for a server; replace it with one that has the usage serverAuth", host)
	}
	return untimely(cert.Leaf, "the certificate for "+host, now)
}

// CheckDates is Check for whichever hosts the certificate covers.
func CheckDates(cert *tls.Certificate, now time.Time) error {
	return untimely(cert.Leaf, "the certificate", now)
}

func untimely(leaf *x509.Certificate, subject string, now time.Time) error {
	switch {
	case !now.Before(leaf.NotAfter):
		return fmt.Errorf("%s expired at %s; replace it with a new one", subject, stamp(leaf.NotAfter))
	case now.Before(leaf.NotBefore):
		return fmt.Errorf("%s is not valid until %s; wait, or check this machine's clock", subject, stamp(leaf.NotBefore))
	}
	return nil
}

func covered(leaf *x509.Certificate) string {
	const shown = 3
	switch names := leaf.DNSNames; {
	case len(names) == 0:
		return "no host, as it has no subject alternative name"
	case len(names) > shown:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
	default:
		return strings.Join(names, ", ")
	}
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }
