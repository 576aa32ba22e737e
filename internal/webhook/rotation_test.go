package webhook

import (
	"crypto/x509"
	"testing"
	"time"
)

// The API server's copy of the bundle is taken to be half an hour old.
func TestTheServedCertificateIsAlwaysTrusted(t *testing.T) {
	var stored, trusted []byte
	served := map[string]bool{}
	began := time.Now()
	for now := began; now.Sub(began) < 2*lifetime; now = now.Add(30 * time.Minute) {
		l, err := decodeLineup(stored).advance(now)
		if err != nil || len(l) > 2 {
			t.Fatalf("after %v there are %d certificates, with error %v", now.Sub(began), len(l), err)
		}
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM(trusted) {
			roots.AppendCertsFromPEM(l.bundle())
		}
		leaf := l.serving(now).Leaf
		if _, err := leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: ServerName, CurrentTime: now}); err != nil {
			t.Fatalf("after %v: %v", now.Sub(began), err)
		}
		served[leaf.SerialNumber.String()], stored, trusted = true, l.encode(), l.bundle()
	}
	if len(served) != 3 {
		t.Errorf("%d certificates were served in two lifetimes, want 3", len(served))
	}
}

func TestADamagedSecretGetsANewCertificate(t *testing.T) {
	for _, text := range []string{"", "text", "-----BEGIN CERTIFICATE-----\nAA==\n-----END CERTIFICATE-----\n"} {
		if l, err := decodeLineup([]byte(text + text)).advance(time.Now()); err != nil || len(l) != 1 {
			t.Errorf("%q gave %d certificates, with error %v", text, len(l), err)
		}
	}
}
