package certs

import (
	"context"
	"crypto"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/mholt/acmez/v3"
	"github.com/mholt/acmez/v3/acme"

	"rouse.dev/rouse/internal/certs/keys"
)

const (
	requestTimeout = 30 * time.Second
	orderTimeout   = 3 * time.Minute
)

var errExpiredOnArrival = errors.New("the new certificate has already expired")

// authority is a CA and the account there.
//
// It uses acmez, the ACME client inside certmagic, because certmagic's own issuer tries to listen on
// the challenge ports and starts a goroutine that cannot be stopped.
type authority struct {
	ACME
	server  *url.URL
	folder  *folder
	key     crypto.Signer
	solvers map[string]acmez.Solver
	// signingIn keeps two first orders from registering one key twice.
	signingIn chan struct{}
}

func newAuthority(config ACME, dir string, solver acmez.Solver) (*authority, error) {
	server, err := url.Parse(config.Directory)
	if err != nil || server.Scheme != "https" || server.Host == "" {
		return nil, fmt.Errorf("the ACME directory %q is not an https:// URL", config.Directory)
	}
	folder, err := openFolder(dir, server)
	if err != nil {
		return nil, fmt.Errorf("cannot use the folder for certificates: %w", err)
	}
	key, err := folder.accountKey()
	if err != nil {
		return nil, err
	}
	return &authority{
		ACME: config, server: server, folder: folder, key: key,
		solvers:   map[string]acmez.Solver{acme.ChallengeTypeHTTP01: solver, acme.ChallengeTypeTLSALPN01: solver},
		signingIn: make(chan struct{}, 1),
	}, nil
}

// issue orders a certificate with a new key. If one kind of challenge fails, it tries the other.
func (a *authority) issue(ctx context.Context, name string) (*tls.Certificate, *failure) {
	ctx, cancel := context.WithTimeout(ctx, orderTimeout)
	defer cancel()
	link := &link{server: a.server, transport: &http.Transport{
		Proxy:           http.ProxyFromEnvironment,
		TLSClientConfig: &tls.Config{RootCAs: a.Roots},
	}}
	defer link.transport.CloseIdleConnections()

	cert, err := a.obtain(ctx, name, &acmez.Client{
		ChallengeSolvers: a.solvers,
		Client: &acme.Client{
			Directory:  a.Directory,
			UserAgent:  "rouse",
			HTTPClient: &http.Client{Transport: link, Timeout: requestTimeout},
		},
	})
	if err != nil {
		return nil, &failure{err: err, reached: link.reached, retryAfter: link.retryAfter}
	}
	return cert, nil
}

func (a *authority) obtain(ctx context.Context, name string, client *acmez.Client) (*tls.Certificate, error) {
	account, err := a.signIn(ctx, client)
	if err != nil {
		return nil, err
	}
	key, keyPEM, err := keys.New()
	if err != nil {
		return nil, err
	}
	chains, err := client.ObtainCertificateForSANs(ctx, account, key, []string{name})
	if err != nil {
		return nil, err
	}
	if len(chains) == 0 {
		return nil, errors.New("the CA sent no certificate")
	}
	cert, err := Parse(chains[0].ChainPEM, keyPEM)
	if err != nil {
		return nil, err
	}
	if !time.Now().Before(cert.Leaf.NotAfter) {
		return nil, errExpiredOnArrival
	}
	return cert, cert.Leaf.VerifyHostname(name)
}

// signIn finds the key's account or creates it; ACME has one request for both. Asking for every
// order also recovers from a CA that has forgotten the account.
func (a *authority) signIn(ctx context.Context, client *acmez.Client) (acme.Account, error) {
	select {
	case a.signingIn <- struct{}{}:
		defer func() { <-a.signingIn }()
	case <-ctx.Done():
		return acme.Account{}, ctx.Err()
	}
	account := acme.Account{PrivateKey: a.key, TermsOfServiceAgreed: true}
	if a.Email != "" {
		account.Contact = []string{"mailto:" + a.Email}
	}
	return client.NewAccount(ctx, account)
}

// link carries one order's requests, which come one at a time, to the directory's server and to no
// other. It notes what the backoff needs and acmez does not pass on.
type link struct {
	server    *url.URL
	transport *http.Transport

	reached    bool
	retryAfter time.Duration
}

func (l *link) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Scheme != "https" || !strings.EqualFold(r.URL.Hostname(), l.server.Hostname()) {
		if r.Body != nil {
			_ = r.Body.Close()
		}
		return nil, fmt.Errorf("the CA refers to a server other than https://%s", l.server.Hostname())
	}
	resp, err := l.transport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	l.reached = true
	if resp.StatusCode == http.StatusTooManyRequests || resp.StatusCode == http.StatusServiceUnavailable {
		value := resp.Header.Get("Retry-After")
		if seconds, err := strconv.ParseInt(value, 10, 32); err == nil {
			l.retryAfter = time.Duration(seconds) * time.Second
		} else if at, err := http.ParseTime(value); err == nil {
			l.retryAfter = time.Until(at)
		}
	}
	return resp, nil
}
