package access

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

const (
	maxToken = 16 << 10
	// leeway is how far the issuer's clock may be from the gateway's.
	leeway = 30 * time.Second
)

// algorithms leave out those with a shared secret, for which anyone could take a public key.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

// verify returns the subject of a request's token.
func (g *Gate) verify(r *http.Request, want *JWT) (subject string, _ *Refusal) {
	lines := r.Header["Authorization"]
	if len(lines) > 1 { // the program might read another than is checked
		return "", errBadToken
	}
	scheme, text, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	switch text = strings.TrimLeft(text, " "); {
	case !strings.EqualFold(scheme, "Bearer") || text == "":
		return "", errNoToken
	case len(text) > maxToken:
		return "", errLongToken
	case bringsKey(text):
		return "", errBadToken
	}
	// The claims come first, so that a token for something else costs no fetch and no signature's check.
	var claims jwt.Claims
	token, err := jwt.ParseSigned(text, algorithms)
	if err != nil || token.UnsafeClaimsWithoutVerification(&claims) != nil || claims.Expiry == nil {
		return "", errBadToken
	}
	now := g.time()
	switch err := claims.ValidateWithLeeway(jwt.Expected{Issuer: want.Issuer, AnyAudience: want.Audiences, Time: now}, leeway); {
	case errors.Is(err, jwt.ErrExpired), errors.Is(err, jwt.ErrNotValidYet), errors.Is(err, jwt.ErrIssuedInTheFuture):
		return "", errOldToken
	case err != nil:
		return "", errBadToken
	}
	source := keySource{want.Issuer, want.Keys, strings.Join(want.Trusted, ",")}
	header := token.Headers[0]
	key, refusal := g.issuers.get(source, now, func() *keyring { return &keyring{source: source, now: g.time} }).find(r.Context(), header.KeyID)
	if refusal != nil {
		return "", refusal
	}
	if key.Algorithm != "" && key.Algorithm != header.Algorithm || token.Claims(key.Key) != nil {
		return "", errBadToken
	}
	return claims.Subject, nil
}

// bringsKey reports whether a token's header may have a key of its own. go-jose would check the primes of a
// private one as it parses, which can take a minute.
func bringsKey(token string) bool {
	encoded, _, _ := strings.Cut(token, ".")
	text, err := base64.RawURLEncoding.DecodeString(encoded)
	var header map[string]json.RawMessage
	if err != nil || json.Unmarshal(text, &header) != nil {
		return true
	}
	_, has := header["jwk"]
	return has
}
