package certs

import (
	"crypto"
	"testing"
	"time"

	"rouse.dev/rouse/internal/testenv/selfsigned"
)

// A pair that is taken has a leaf, and that leaf's key.
func FuzzParse(f *testing.F) {
	certPEM, keyPEM := selfsigned.PEM(f, "a.test", 0, time.Hour)
	f.Add(certPEM, keyPEM)
	f.Add(append(keyPEM, certPEM...), certPEM)
	f.Fuzz(func(t *testing.T, certPEM, keyPEM []byte) {
		pair, err := Parse(certPEM, keyPEM)
		if err != nil {
			return
		}
		if own := pair.PrivateKey.(crypto.Signer).Public().(interface{ Equal(crypto.PublicKey) bool }); !own.Equal(pair.Leaf.PublicKey) {
			t.Error("the key is another certificate's")
		}
	})
}
