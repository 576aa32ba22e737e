package certs

import (
	"crypto/x509"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

// fakeCA is for the answers that pebble never gives.
func fakeCA(t *testing.T, handler http.HandlerFunc) *site {
	s := newSite(t)
	server := httptest.NewTLSServer(handler)
	t.Cleanup(server.Close)
	s.options.ACME = &ACME{Directory: server.URL + "/" + t.Name(), Roots: x509.NewCertPool()}
	s.options.ACME.Roots.AddCert(server.Certificate())
	s.restart()
	return s
}

func TestRateLimitIsWaitedOut(t *testing.T) {
	until := time.Now().Add(50 * time.Hour).UTC()
	s := fakeCA(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/problem+json")
		w.Header().Set("Retry-After", until.Format(http.TimeFormat))
		w.WriteHeader(http.StatusTooManyRequests)
		fmt.Fprint(w, `{"type":"urn:ietf:params:acme:error:rateLimited","detail":"too many"}`)
	})
	s.set(Host{Name: app, Issue: true})
	s.becomes(app, Issued, false, "limit to pass, or supply a certificate (next try at "+until.Format(time.DateOnly))
}

func TestOnlyTheDirectorysHostIsContacted(t *testing.T) {
	s := fakeCA(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, "https://"+strings.Replace(r.Host, "127.0.0.1", "localhost", 1), http.StatusFound)
	})
	s.set(Host{Name: app, Issue: true})
	s.becomes(app, Issued, false, "a server other than https://127.0.0.1")
}

func TestDirectoryMustBeHTTPS(t *testing.T) {
	for _, directory := range []string{"", "127.0.0.1/dir", "http://127.0.0.1/dir"} {
		if _, err := Open(Options{Dir: t.TempDir(), ACME: &ACME{Directory: directory}}); err == nil {
			t.Errorf("%q was accepted", directory)
		}
	}
}

func TestBackoffKeepsWithinLetsEncryptsFailedValidations(t *testing.T) {
	const burst, refill = 5.0, 12 * time.Minute
	left := burst
	for n := 1; n < 100; n++ {
		if left -= 2; left < 0 {
			t.Fatalf("order %d exceeds the limit", n)
		}
		pause := backoff(failure{reached: true}, n)
		if pause > 24*time.Hour {
			t.Fatalf("pause %d is %v", n, pause)
		}
		left = min(burst, left+float64(pause)/float64(refill))
	}
	if first, last := backoff(failure{}, 1), backoff(failure{}, 100); first != 5*time.Second || last != 10*time.Minute {
		t.Errorf("with the CA out of reach, pauses run from %v to %v", first, last)
	}
}
