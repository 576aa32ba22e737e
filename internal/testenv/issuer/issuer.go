// Package issuer is an OpenID Connect provider for tests. It signs with another library than the gateway checks with.
package issuer

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"
)

// Audience is that of the tokens, unless their claims name another.
const Audience = "shop"

// An Issuer serves its configuration and keys without TLS until its test ends.
type Issuer struct {
	// URL is its name, and Host the address and port in that.
	URL, Host string
	// Fetches counts the requests for the keys.
	Fetches atomic.Int32

	t    testing.TB
	mu   sync.Mutex
	key  *ecdsa.PrivateKey
	id   int
	set  []jose.JSONWebKey
	trap http.HandlerFunc
}

// New starts one with one key, on a free port of an address.
func New(t testing.TB, address string) *Issuer {
	listener, err := net.Listen("tcp", address+":0")
	if err != nil {
		t.Fatal(err)
	}
	i := &Issuer{t: t, Host: listener.Addr().String(), URL: "http://" + listener.Addr().String()}
	i.Rotate()
	server := &http.Server{Handler: i}
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return i
}

// Rotate replaces all keys with a new one.
func (i *Issuer) Rotate() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		i.t.Fatal(err)
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	i.key, i.id = key, i.id+1
	i.set = []jose.JSONWebKey{{Key: key.Public(), KeyID: strconv.Itoa(i.id), Use: "sig", Algorithm: "ES256"}}
}

// Add publishes another key.
func (i *Issuer) Add(id string, key crypto.PublicKey) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.set = append(i.set, jose.JSONWebKey{Key: key, KeyID: id})
}

// Intercept has a handler answer in its place, until it is called with nil.
func (i *Issuer) Intercept(handler http.HandlerFunc) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.trap = handler
}

func (i *Issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	i.mu.Lock()
	trap, set := i.trap, i.set
	i.mu.Unlock()
	if r.URL.Path == "/keys" {
		i.Fetches.Add(1)
	}
	switch {
	case trap != nil:
		trap(w, r)
	case r.URL.Path == "/keys":
		_ = json.NewEncoder(w).Encode(jose.JSONWebKeySet{Keys: set})
	case r.URL.Path == "/.well-known/openid-configuration":
		_ = json.NewEncoder(w).Encode(map[string]string{"issuer": i.URL, "jwks_uri": i.URL + "/keys"})
	default:
		http.NotFound(w, r)
	}
}

// Bearer returns the Authorization header of a token for alice that is good for a day, but for the changes
// to its claims. A nil value removes one.
func (i *Issuer) Bearer(changes map[string]any) string {
	i.mu.Lock()
	id, key := strconv.Itoa(i.id), i.key
	i.mu.Unlock()
	return i.BearerBy(jwt.SigningMethodES256, id, key, changes)
}

// BearerBy is Bearer with a key of the test's choice. An empty ID is left out.
func (i *Issuer) BearerBy(method jwt.SigningMethod, id string, key any, changes map[string]any) string {
	claims := jwt.MapClaims{"iss": i.URL, "aud": Audience, "sub": "alice", "exp": time.Now().Add(24 * time.Hour).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	token := jwt.NewWithClaims(method, claims)
	if id != "" {
		token.Header["kid"] = id
	}
	text, err := token.SignedString(key)
	if err != nil {
		i.t.Fatal(err)
	}
	return "Bearer " + text
}
