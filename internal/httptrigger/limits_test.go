package httptrigger

import (
	"strings"
	"testing"
)

func TestAHashMayHaveItsCost(t *testing.T) {
	bcrypt, sha := "$"+strings.Repeat("a", 53), "$salt$"+strings.Repeat("a", 43)
	for hash, fits := range map[string]bool{"$2y$14" + bcrypt: true, "$2y$15" + bcrypt: false, "$5$rounds=999999" + sha: true, "$5$rounds=1000000" + sha: false} {
		if _, err := Hashes([]byte("ann:" + hash)); (err == nil) != fits {
			t.Errorf("%s: %v", hash, err)
		}
	}
}
