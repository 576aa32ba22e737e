package store

import (
	"net/http"
	"path"
	"path/filepath"
	"testing"
	"time"
)

// Only the token that was signed opens a blob, and it opens no other.
func FuzzToken(f *testing.F) {
	key, now := Key("sixteen bytes at least"), time.Unix(1000, 0)
	const blob = "shop/sources/a"
	signed := key.Token(http.MethodPut, blob, now)
	f.Add(signed, http.MethodPut, blob)
	f.Add("+"+signed, "*", "*")
	f.Fuzz(func(t *testing.T, token, method, name string) {
		allowed, all := key.check(token, method, Blob(name), now)
		if all || allowed != (token == signed && method == http.MethodPut && name == blob) {
			t.Errorf("allowed is %v, and all %v", allowed, all)
		}
	})
}

// A valid name is a plain path within its namespace's folder.
func FuzzBlobName(f *testing.F) {
	f.Add("shop/artifacts/a..b")
	f.Fuzz(func(t *testing.T, name string) {
		if Blob(name).Valid() && (!filepath.IsLocal(name) || path.Clean(name) != name || Name(Blob(name).Split()) != Blob(name)) {
			t.Error("it is taken")
		}
	})
}
