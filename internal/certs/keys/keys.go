// Package keys makes the private keys of Rouse's certificates and tokens, and writes keys and
// certificates in PEM.
package keys

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
)

// New returns a key on P-256, and the same in PEM.
func New() (key *ecdsa.PrivateKey, text []byte, err error) {
	if key, err = ecdsa.GenerateKey(elliptic.P256(), rand.Reader); err != nil {
		return nil, nil, err
	}
	text, err = Encode(key)
	return key, text, err
}

// NewPEM is New for a key that goes straight into a file.
func NewPEM() ([]byte, error) {
	_, text, err := New()
	return text, err
}

// Encode returns a key in PEM, as PKCS #8.
func Encode(key crypto.PrivateKey) ([]byte, error) {
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der}), nil
}

// EncodeCertificates turns certificates from DER into PEM.
func EncodeCertificates(chain ...[]byte) (text []byte) {
	for _, der := range chain {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})...)
	}
	return text
}
