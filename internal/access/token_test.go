package access

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/golang-jwt/jwt/v5"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func TestWhichClaimsPass(t *testing.T) {
	r := newRig(t)
	in := func(d time.Duration) int64 { return r.time().Add(d).Unix() }
	type claims = map[string]any
	for name, c := range map[string]struct {
		claims claims
		want   *Refusal
	}{
		"the usual":                  {nil, nil},
		"no subject":                 {claims{"sub": nil}, nil},
		"one audience of several":    {claims{"aud": []string{"x", "other"}}, nil},
		"expired within the leeway":  {claims{"exp": in(-leeway)}, nil},
		"early within the leeway":    {claims{"nbf": in(leeway)}, nil},
		"expired":                    {claims{"exp": in(-leeway - time.Second)}, errOldToken},
		"early":                      {claims{"nbf": in(leeway + time.Second)}, errOldToken},
		"no expiry":                  {claims{"exp": nil}, errBadToken},
		"an expiry in another case":  {claims{"exp": nil, "EXP": in(time.Hour)}, errBadToken},
		"an expiry that is text":     {claims{"exp": "never"}, errBadToken},
		"no audience":                {claims{"aud": nil}, errBadToken},
		"another audience":           {claims{"aud": "shops"}, errBadToken},
		"no issuer":                  {claims{"iss": nil}, errBadToken},
		"an issuer with a slash too": {claims{"iss": r.issuer.URL + "/"}, errBadToken},
	} {
		r.expect(name, r.issuer.Bearer(c.claims), c.want)
	}
	r.expectFetches(1)
}

func TestWhichSignaturesPass(t *testing.T) {
	r := newRig(t)
	long, short := must(rsa.GenerateKey(rand.Reader, minRSABits)), must(rsa.GenerateKey(rand.Reader, 1024))
	curve, edwards := must(ecdsa.GenerateKey(elliptic.P384(), rand.Reader)), ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	secret := []byte(rand.Text() + rand.Text())
	for id, key := range map[string]any{"rsa": long.Public(), "short": short.Public(), "curve": curve.Public(), "edwards": edwards.Public(), "secret": secret} {
		r.issuer.Add(id, key)
	}
	for _, c := range []struct {
		method jwt.SigningMethod
		id     string
		key    any
		want   *Refusal
	}{
		{jwt.SigningMethodRS256, "rsa", long, nil},
		{jwt.SigningMethodPS512, "rsa", long, nil},
		{jwt.SigningMethodES384, "curve", curve, nil},
		{jwt.SigningMethodEdDSA, "edwards", edwards, nil},
		{jwt.SigningMethodRS256, "short", short, errBadToken},
		{jwt.SigningMethodRS256, "rsa", short, errBadToken},
		{jwt.SigningMethodRS256, "curve", long, errBadToken},
		{jwt.SigningMethodRS256, "", long, errBadToken},
		{jwt.SigningMethodES256, "1", must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), errBadToken},
		{jwt.SigningMethodHS256, "secret", secret, errBadToken},
		{jwt.SigningMethodHS256, "rsa", x509.MarshalPKCS1PublicKey(&long.PublicKey), errBadToken},
		{jwt.SigningMethodNone, "rsa", jwt.UnsafeAllowNoneSignatureType, errBadToken},
	} {
		r.expect(c.method.Alg()+" by "+c.id, r.issuer.BearerBy(c.method, c.id, c.key, nil), c.want)
	}

	r.issuer.Intercept(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(keySet(long.Public(), 1, "RS256")) })
	r.policy.JWT.Keys = r.issuer.URL + "/only"
	r.expect("no ID for the only key", r.issuer.BearerBy(jwt.SigningMethodRS256, "", long, nil), nil)
	r.expect("another algorithm than the key's", r.issuer.BearerBy(jwt.SigningMethodPS256, "", long, nil), errBadToken)
}

func TestATokenThatBringsItsOwnKeyIsRefusedUnread(t *testing.T) {
	r := newRig(t)
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	r.issuer.Add("own", key.Public())
	token := jwt.NewWithClaims(jwt.SigningMethodES256, jwt.MapClaims{"iss": r.issuer.URL, "aud": r.policy.JWT.Audiences, "exp": r.time().Add(time.Hour).Unix()})
	token.Header["kid"] = "own"
	r.expect("without", "Bearer "+must(token.SignedString(key)), nil)
	token.Header["jwk"] = jose.JSONWebKey{Key: key.Public()}
	r.expect("with", "Bearer "+must(token.SignedString(key)), errBadToken)
}

func TestHowATokenMaySpellItsHeader(t *testing.T) {
	r := newRig(t)
	good := r.issuer.Bearer(nil)
	token := strings.TrimPrefix(good, "Bearer ")
	for line, want := range map[string]*Refusal{"bearer  " + token: nil, token: errNoToken, "Basic " + token: errNoToken, "Bearer": errNoToken, good + " x": errBadToken} {
		r.expect(line, line, want)
	}
	if response, got := r.admit(Caller{}, http.Header{"Authorization": {good, "Bearer forged"}}); got != errBadToken || response.Get("WWW-Authenticate") != `Bearer error="invalid_token"` {
		t.Errorf("two headers: got %v with %v", got, response)
	}

	var longest string
	for size := maxToken*3/4 - 300; ; size++ {
		next := r.issuer.Bearer(map[string]any{"groups": strings.Repeat("x", size)})
		if len(next)-len("Bearer ") > maxToken {
			r.expect("the longest", longest, nil)
			r.expect("one too long", next, errLongToken)
			break
		}
		longest = next
	}
}

func FuzzAuthorization(f *testing.F) {
	r := newRig(f)
	good := r.issuer.Bearer(nil)
	signed := good[len("Bearer ") : strings.LastIndex(good, ".")-1] // the last character has spare bits
	f.Add(good, "keep-alive, Rouse-Subject")
	f.Add("Bearer e30.e30.", ",")
	f.Fuzz(func(t *testing.T, authorization, connection string) {
		header := http.Header{"Authorization": {authorization}, "Connection": {connection}}
		_, refusal := r.admit(Caller{}, header)
		// Base64 passes over line breaks, which no header can carry.
		if whole := strings.NewReplacer("\r", "", "\n", "").Replace(authorization); refusal == nil && (header.Get(SubjectHeader) != "alice" || !strings.Contains(whole, signed[strings.Index(signed, "."):])) {
			t.Errorf("it has passed as %q", header.Get(SubjectHeader))
		}
	})
}
