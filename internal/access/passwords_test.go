package access

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"
)

// These are of the password "secret".
var hashes = map[string]string{
	"apr1":   "$apr1$0j.B/GO3$GD98nSHFIPzKlKcbS1J.7/",
	"bcrypt": "$2y$05$abcdefghijklmnopqrstuuOQiyCxlgf/oeuTqixKmWdcYUh4Hjl0a",
	"sha":    "{SHA}5en6G6MezRroT3XKqkdPOmY/BfQ=",
	"sha256": "$5$JOVx6PyYolqgxcSH$zKV6a8ERnKC0n3hJVl6IekVysuSzBPS1bcZ/7i0d4PA",
	"sha512": "$6$rounds=2000$abcdefgh$js.Oqma4t2Fwxd5k1k7HZc8PJANjCww6bXOf6rha5ucSTdmrEHzoB1xTT6hSCKIARQkqP2BCwtC1eCAzLkvzb1",
}

func expect(t *testing.T, c *Checker, hashes map[string]string, user, password string, want int) {
	t.Helper()
	w, r := httptest.NewRecorder(), httptest.NewRequest(http.MethodGet, "/", nil)
	r.SetBasicAuth(user, password)
	if admitted := c.Admit(w, r, &Users{hashes}); w.Code != want || admitted != (want == http.StatusOK) {
		t.Errorf("%s with %.20q: got %d and %v, want %d", user, password, w.Code, admitted, want)
	}
}

func TestEachKindOfHash(t *testing.T) {
	c := NewChecker()
	for user, hash := range hashes {
		expect(t, c, hashes, user, "secret", http.StatusOK)
		for _, wrong := range []string{"", "Secret", hash, strings.Repeat("x", 40_000)} {
			expect(t, c, hashes, user, wrong, http.StatusUnauthorized)
		}
	}
	expect(t, c, hashes, "stranger", "secret", http.StatusUnauthorized)
	expect(t, c, map[string]string{"sha": "{SHA}AAAAAAAAAAAAAAAAAAAAAAAAAAA="}, "sha", "secret", http.StatusUnauthorized)
}

func TestAKnownPasswordNeedsNoTurn(t *testing.T) {
	c := NewChecker()
	expect(t, c, hashes, "bcrypt", "secret", http.StatusOK)
	c.patience = time.Millisecond
	for range cap(c.turns) {
		c.turns <- struct{}{}
	}
	expect(t, c, hashes, "bcrypt", "guess", http.StatusTooManyRequests)
	expect(t, c, hashes, "bcrypt", "secret", http.StatusOK)
	c.patience = time.Minute
	<-c.turns
	expect(t, c, hashes, "bcrypt", "guess", http.StatusUnauthorized)
}

func TestKnownPasswordsAreBounded(t *testing.T) {
	c := NewChecker()
	for i := range maxKnown + 10 {
		var key [32]byte
		copy(key[:], strconv.Itoa(i))
		c.remember(key)
	}
	if len(c.known) != maxKnown {
		t.Errorf("%d are known", len(c.known))
	}
}
