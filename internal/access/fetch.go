package access

import (
	"cmp"
	"context"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/go-jose/go-jose/v4"

	"rouse.dev/rouse/internal/egress"
)

// TrustSetting is where the operator lists JWT.Trusted.
const TrustSetting = "trusted-key-hosts in config-network"

const (
	// fetchPatience is for discovery and the keys together.
	fetchPatience = 5 * time.Second
	maxDocument   = 256 << 10
	maxKeys       = 100
	// A larger key would let one tenant keep the gateway's processors busy.
	minRSABits, maxRSABits = 2048, 8192
)

// A keySource is where an issuer's keys come from. Its texts are a tenant's, but for trusted, which is
// the operator's list joined by commas.
type keySource struct{ issuer, keys, trusted string }

// CheckURL returns nil if keys may be asked for at a URL, as far as that shows without its host's address.
func CheckURL(text string, trusted []string) error {
	_, _, err := parseURL(text, trusted)
	return err
}

func parseURL(text string, trusted []string) (target *url.URL, exempt bool, err error) {
	target, err = url.Parse(text)
	if err != nil || target.Hostname() == "" || target.User != nil || target.Scheme != "https" && target.Scheme != "http" {
		return nil, false, errors.New("must be a URL such as https://login.example.com, with no user or password")
	}
	host := strings.ToLower(target.Hostname())
	authority := net.JoinHostPort(host, cmp.Or(target.Port(), map[string]string{"http": "80", "https": "443"}[target.Scheme]))
	if slices.Contains(trusted, authority) {
		return target, true, nil
	}
	address, notLiteral := netip.ParseAddr(host)
	switch {
	case target.Scheme == "http":
		return nil, false, fmt.Errorf("must begin with https://, unless the operator adds %s to %s", authority, TrustSetting)
	case notLiteral == nil && isNear(address), strings.HasSuffix("."+strings.TrimSuffix(host, "."), ".localhost"):
		return nil, false, fmt.Errorf("must not lead to the gateway's own machine or link, unless the operator adds %s to %s", authority, TrustSetting)
	}
	return target, false, nil
}

// isNear reports whether an address means something else, or more, to this machine than to any other.
func isNear(address netip.Addr) bool {
	return !address.WithZone("").IsGlobalUnicast() || egress.IsMetadata(address)
}

// refuseNear sees the address that is dialed, so no name can lead around it.
func refuseNear(_, hostPort string, _ syscall.RawConn) error {
	to, err := netip.ParseAddrPort(hostPort)
	if err != nil {
		return err
	}
	own, err := egress.IsOwn(to.Addr())
	if err != nil {
		return err
	}
	if isNear(to.Addr()) || own {
		return errors.New("that is the gateway's own machine or link: to allow it, add the URL's host and port to " + TrustSetting)
	}
	return nil
}

func (s keySource) fetch() ([]jose.JSONWebKey, error) {
	ctx, cancel := context.WithTimeout(context.Background(), fetchPatience)
	defer cancel()
	location := s.keys
	if location == "" {
		var provider struct {
			Issuer string `json:"issuer"`
			Keys   string `json:"jwks_uri"`
		}
		text, err := s.get(ctx, strings.TrimSuffix(s.issuer, "/")+"/.well-known/openid-configuration")
		if err != nil {
			return nil, err
		}
		if json.Unmarshal(text, &provider) != nil || provider.Issuer != s.issuer {
			return nil, errors.New("its OpenID configuration does not name it as the issuer: spell it as its tokens do, or give the keys' URL")
		}
		location = provider.Keys
	}
	text, err := s.get(ctx, location)
	if err != nil {
		return nil, err
	}
	return parseKeys(text)
}

// get follows no redirect, and its errors quote nothing of a body.
func (s keySource) get(ctx context.Context, location string) (text []byte, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%.200q: %w", location, err)
		}
	}()
	target, exempt, err := parseURL(location, strings.Split(s.trusted, ","))
	if err != nil {
		return nil, err
	}
	request := (&http.Request{URL: target, Header: http.Header{"Accept": {"application/json, application/jwk-set+json"}}}).WithContext(ctx)
	proxy, err := http.ProxyFromEnvironment(request)
	if err != nil {
		return nil, err
	}
	dialer := net.Dialer{Timeout: fetchPatience}
	if !exempt && proxy == nil { // a proxy's address is the operator's choice
		dialer.Control = refuseNear
	}
	transport := &http.Transport{
		Proxy: http.ProxyURL(proxy), DialContext: dialer.DialContext, TLSHandshakeTimeout: fetchPatience,
		DisableKeepAlives: true, MaxResponseHeaderBytes: 64 << 10,
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the answer is %d, and must be 200", response.StatusCode)
	}
	if text, err = io.ReadAll(io.LimitReader(response.Body, maxDocument+1)); len(text) > maxDocument {
		return nil, fmt.Errorf("the answer has more than %d KiB", maxDocument>>10)
	}
	return text, err
}

// parseKeys passes over the keys that are not public ones for signatures, as a set may hold any.
func parseKeys(text []byte) (keys []jose.JSONWebKey, err error) {
	var set struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if json.Unmarshal(text, &set) != nil || set.Keys == nil {
		return nil, errors.New("the answer is no JSON Web Key Set")
	}
	if len(set.Keys) > maxKeys {
		return nil, fmt.Errorf("the set has more than %d keys", maxKeys)
	}
	for _, raw := range set.Keys {
		// Of a private key's members, go-jose would check the primes, at any cost.
		var public struct {
			Kty string `json:"kty,omitempty"`
			Kid string `json:"kid,omitempty"`
			Use string `json:"use,omitempty"`
			Alg string `json:"alg,omitempty"`
			Crv string `json:"crv,omitempty"`
			X   string `json:"x,omitempty"`
			Y   string `json:"y,omitempty"`
			N   string `json:"n,omitempty"`
			E   string `json:"e,omitempty"`
		}
		if json.Unmarshal(raw, &public) != nil {
			continue
		}
		raw, _ = json.Marshal(public)
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) != nil || !key.IsPublic() || key.Use != "" && key.Use != "sig" {
			continue
		}
		if r, ok := key.Key.(*rsa.PublicKey); !ok || r.N.BitLen() >= minRSABits && r.N.BitLen() <= maxRSABits {
			keys = append(keys, key)
		}
	}
	return keys, nil
}
