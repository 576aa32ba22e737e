package config

import (
	"crypto/tls"
	"crypto/x509"
	"slices"
	"testing"
	"time"
)

func TestAWorkingCertificateStaysOnOffer(t *testing.T) {
	day := func(n int) time.Time { return time.Date(2030, 1, n, 0, 0, 0, 0, time.UTC) }
	valid := func(from, until int) *tls.Certificate {
		return &tls.Certificate{Leaf: &x509.Certificate{NotBefore: day(from), NotAfter: day(until)}}
	}
	first, second, third := valid(1, 10), valid(5, 20), valid(12, 30)
	var offered []*tls.Certificate
	for _, step := range []struct {
		what   string
		day    int
		stored *tls.Certificate
		want   []*tls.Certificate
	}{
		{"damaged from the start", 1, nil, nil},
		{"valid", 2, first, []*tls.Certificate{first}},
		{"not valid yet", 3, second, []*tls.Certificate{second, first}},
		{"read again", 4, second, []*tls.Certificate{second, first}},
		{"damaged once the second has taken over", 11, nil, []*tls.Certificate{second, first}},
		{"expired", 11, first, []*tls.Certificate{first, second}},
		{"repaired", 13, third, []*tls.Certificate{third}},
	} {
		if offered = offer(step.stored, offered, day(step.day)); !slices.Equal(offered, step.want) {
			t.Fatalf("%s: got %v, want %v", step.what, offered, step.want)
		}
	}
}
