package certs

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
)

// Parse reads a chain, with the host's certificate first, and that certificate's key. The result has
// its Leaf. Parse checks neither names nor dates; Check does.
func Parse(certPEM, keyPEM []byte) (*tls.Certificate, error) {
	first, key := findBlock(certPEM, "CERTIFICATE"), findBlock(keyPEM, "PRIVATE KEY")
	switch {
	case first == nil && findBlock(keyPEM, "CERTIFICATE") != nil && findBlock(certPEM, "PRIVATE KEY") != nil:
		return nil, errors.New("the certificate and the key are in each other's place; swap them")
	case first == nil:
		return nil, errors.New("the certificate is not in PEM form; it needs a BEGIN CERTIFICATE line")
	case key == nil:
		return nil, errors.New("the key is not in PEM form; it needs a BEGIN PRIVATE KEY line")
	case strings.HasPrefix(key.Type, "ENCRYPTED") || key.Headers["DEK-Info"] != "":
		return nil, errors.New("the key has a passphrase; remove it with `openssl pkey`")
	}
	leaf, err := x509.ParseCertificate(first.Bytes)
	if err != nil {
		return nil, fmt.Errorf("the certificate is damaged (%w); get a new copy", err)
	}
	cert, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, errors.New("the key is damaged or belongs to another certificate; use the matching key, and put the host's certificate first in the chain")
	}
	cert.Leaf = leaf
	return &cert, nil
}

func findBlock(data []byte, typeSuffix string) *pem.Block {
	for {
		var block *pem.Block
		if block, data = pem.Decode(data); block == nil || strings.HasSuffix(block.Type, typeSuffix) {
			return block
		}
	}
}

// withLeaf fills in a missing Leaf, if it can, in a copy.
func withLeaf(cert *tls.Certificate) *tls.Certificate {
	if cert == nil || cert.Leaf != nil || len(cert.Certificate) == 0 {
		return cert
	}
	filled := *cert
	filled.Leaf, _ = x509.ParseCertificate(cert.Certificate[0])
	return &filled
}
