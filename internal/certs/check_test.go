package certs

import (
	"crypto/x509"
	"testing"
	"time"
)

func TestCheckWantsACertificateForAServer(t *testing.T) {
	cert := selfSigned(t, app, -time.Hour, time.Hour)
	for use, fits := range map[x509.ExtKeyUsage]bool{x509.ExtKeyUsageServerAuth: true, x509.ExtKeyUsageAny: true, x509.ExtKeyUsageClientAuth: false} {
		cert.Leaf.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageCodeSigning, use}
		if err := Check(cert, app, time.Now()); (err == nil) != fits {
			t.Errorf("usage %v: got %v", use, err)
		}
	}
}
