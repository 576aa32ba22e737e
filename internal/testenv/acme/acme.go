// Package acme runs a real certificate authority for a test: pebble, on loopback.
package acme

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"rouse.dev/rouse/internal/testenv"
	"rouse.dev/rouse/internal/testenv/selfsigned"
)

// CA is a running pebble.
type CA struct {
	// Directory is the ACME directory's URL, and RootsFile the PEM file that verifies its TLS.
	Directory, RootsFile string

	validity      time.Duration
	dir           string
	roots, issuer *x509.CertPool
	pebble        *testenv.Process
}

// Option changes how the CA issues.
type Option func(*CA)

// Validity sets how long certificates last, in whole seconds. The default is 90 days.
func Validity(d time.Duration) Option { return func(ca *CA) { ca.validity = d } }

// Start runs a CA until the test ends. For every name, it looks for the answer to a challenge at the
// IP address given: to HTTP-01 on httpPort, and to TLS-ALPN-01 on tlsPort.
func Start(t testing.TB, httpPort, tlsPort int, address string, options ...Option) *CA {
	t.Helper()
	program := testenv.Tool(t, "pebble")
	ca := &CA{validity: 90 * 24 * time.Hour, dir: t.TempDir()}
	for _, option := range options {
		option(ca)
	}
	ca.makeIdentity(t)
	resolver := resolveTo(t, address)

	// Pebble cannot pick its own ports, and another process may take one that was free a moment ago.
	for range 5 {
		if ca.launch(t, program, resolver, httpPort, tlsPort) {
			return ca
		}
	}
	t.Fatalf("pebble exited: %s", ca.pebble.Output())
	return nil
}

// Roots returns the content of RootsFile.
func (ca *CA) Roots() *x509.CertPool { return ca.roots }

// Issuer verifies the certificates that the CA issues, also after Stop.
func (ca *CA) Issuer() *x509.CertPool { return ca.issuer }

// Orders counts the orders that the CA has accepted. A client that tries a second kind of challenge
// places a second order.
func (ca *CA) Orders() int { return bytes.Count(ca.pebble.Output(), []byte("Added order ")) }

// Stop ends the CA ahead of the test, to show what works without it.
func (ca *CA) Stop() { ca.pebble.Stop() }

// launch returns true when pebble serves, or false when it has exited.
func (ca *CA) launch(t testing.TB, program, resolver string, httpPort, tlsPort int) (serving bool) {
	t.Helper()
	listen, management := freeAddress(t), freeAddress(t)
	ca.Directory = "https://" + listen + "/dir"
	config, err := json.Marshal(map[string]any{"pebble": map[string]any{
		"listenAddress": listen, "managementListenAddress": management,
		"certificate": "cert.pem", "privateKey": "key.pem",
		"httpPort": httpPort, "tlsPort": tlsPort,
		"certificateValidityPeriod": int(ca.validity.Seconds()),
	}})
	testenv.Must(t, err)
	testenv.Must(t, os.WriteFile(filepath.Join(ca.dir, "config.json"), config, 0o600))

	cmd := exec.Command(program, "-config", "config.json", "-dnsserver", resolver)
	cmd.Dir = ca.dir
	// Left alone, pebble delays, refuses and skips steps at random.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=0", "PEBBLE_AUTHZREUSE=0"}
	ca.pebble = testenv.Start(t, cmd)

	testenv.Eventually(t, func() error {
		if ca.pebble.Exited() {
			return nil
		}
		if _, err := ca.get(ca.Directory); err != nil {
			return fmt.Errorf("%w; pebble says: %s", err, ca.pebble.Output())
		}
		root, err := ca.get("https://" + management + "/roots/0")
		if err != nil {
			return err
		}
		ca.issuer = x509.NewCertPool()
		if serving = ca.issuer.AppendCertsFromPEM(root); !serving {
			return fmt.Errorf("pebble's root is %q", root)
		}
		return nil
	})
	return serving
}

func (ca *CA) get(url string) ([]byte, error) {
	client := http.Client{
		Timeout:   5 * time.Second,
		Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: ca.roots}, DisableKeepAlives: true},
	}
	resp, err := client.Get(url)
	if err != nil {
		return nil, err
	}
	body, err := io.ReadAll(resp.Body)
	return body, errors.Join(err, resp.Body.Close())
}

// makeIdentity writes the self-signed certificate with which pebble serves its API.
func (ca *CA) makeIdentity(t testing.TB) {
	t.Helper()
	certPEM, keyPEM := selfsigned.PEM(t, "127.0.0.1", -time.Hour, 24*time.Hour)
	ca.RootsFile, ca.roots = filepath.Join(ca.dir, "cert.pem"), x509.NewCertPool()
	ca.roots.AppendCertsFromPEM(certPEM)
	testenv.Must(t, os.WriteFile(ca.RootsFile, certPEM, 0o600))
	testenv.Must(t, os.WriteFile(filepath.Join(ca.dir, "key.pem"), keyPEM, 0o600))
}

func freeAddress(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	testenv.Must(t, err)
	testenv.Must(t, listener.Close())
	return listener.Addr().String()
}
