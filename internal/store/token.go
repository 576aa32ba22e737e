package store

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// MinKey is the fewest bytes of a key.
const MinKey = 16

// A Key signs tokens.
type Key []byte

// everything stands for each method and each blob. Neither can be spelled so.
const everything = "* *"

// Token allows one method on one blob, until a time unless that is zero. GET includes HEAD.
func (k Key) Token(method string, blob Blob, until time.Time) string {
	var expiry int64
	if !until.IsZero() {
		expiry = until.Unix()
	}
	return k.sign(method+" "+string(blob), expiry)
}

func (k Key) sign(scope string, expiry int64) string {
	mac := hmac.New(sha256.New, k)
	fmt.Fprintf(mac, "rouse-store %d %s", expiry, scope)
	return fmt.Sprintf("%d.%x", expiry, mac.Sum(nil))
}

// check reports whether a token allows a request, and whether it allows every other too.
func (k Key) check(token, method string, blob Blob, now time.Time) (allowed, all bool) {
	text, _, _ := strings.Cut(token, ".")
	expiry, err := strconv.ParseInt(text, 10, 64)
	if err != nil || expiry != 0 && now.Unix() > expiry {
		return false, false
	}
	if method == http.MethodHead {
		method = http.MethodGet
	}
	signs := func(scope string) bool { return hmac.Equal([]byte(token), []byte(k.sign(scope, expiry))) }
	all = signs(everything)
	return all || blob.Valid() && (method == http.MethodGet || method == http.MethodPut) && signs(method+" "+string(blob)), all
}
