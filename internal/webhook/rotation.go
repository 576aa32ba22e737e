package webhook

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"slices"
	"time"

	"rouse.dev/rouse/internal/certs/keys"
)

// ServerName is what the API server expects of the controller's Service.
const ServerName = "rouse-controller.knative-serving.svc"

const (
	lifetime = 90 * 24 * time.Hour
	// skew backdates a certificate for clocks that differ.
	skew = time.Hour
	// overlap is how long a successor is trusted before it is served, so that every API server has heard of it.
	overlap = time.Hour
)

// A lineup is certificates that vouch for themselves, oldest first. All are trusted, and one is served.
type lineup []tls.Certificate

// advance drops what has expired, and adds a successor when the newest has a third of its life left.
func (l lineup) advance(now time.Time) (lineup, error) {
	l = slices.DeleteFunc(slices.Clone(l), func(c tls.Certificate) bool { return now.After(c.Leaf.NotAfter) })
	if len(l) > 0 && l[len(l)-1].Leaf.NotAfter.Sub(now) > lifetime/3 {
		return l, nil
	}
	key, _, err := keys.New()
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: ServerName}, DNSNames: []string{ServerName}, NotBefore: now.Add(-skew), NotAfter: now.Add(lifetime),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	return append(l, tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}), err
}

// serving needs a lineup that is not empty.
func (l lineup) serving(now time.Time) *tls.Certificate {
	for i, c := range slices.Backward(l) {
		if now.Sub(c.Leaf.NotBefore) >= skew+overlap {
			return &l[i]
		}
	}
	return &l[0]
}

func (l lineup) bundle() (text []byte) {
	for _, c := range l {
		text = append(text, keys.EncodeCertificates(c.Leaf.Raw)...)
	}
	return text
}

// encode writes each certificate and then its key.
func (l lineup) encode() (text []byte) {
	for _, c := range l {
		key, _ := keys.Encode(c.PrivateKey) // it has been made or parsed here
		text = slices.Concat(text, keys.EncodeCertificates(c.Leaf.Raw), key)
	}
	return text
}

// decodeLineup stops at what is damaged, and advance then makes up for it.
func decodeLineup(text []byte) (l lineup) {
	for {
		cert, rest := pem.Decode(text)
		key, rest := pem.Decode(rest)
		if key == nil {
			return l
		}
		pair, err := tls.X509KeyPair(pem.EncodeToMemory(cert), pem.EncodeToMemory(key))
		if err != nil {
			return l
		}
		l, text = append(l, pair), rest
	}
}
