// Package token signs the service account tokens of projected volumes: JWTs with the claims that
// Kubernetes gives them.
package token

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"

	"rouse.dev/rouse/internal/datadir"
	"rouse.dev/rouse/internal/workload"
)

const (
	// issuer is also the audience of a token that names none.
	issuer = "https://kubernetes.default.svc.cluster.local"

	defaultLifetime = time.Hour
	// longestUse is the age at which a token is replaced, however long it would last.
	longestUse = 24 * time.Hour
)

// An Issuer signs tokens with one key.
type Issuer struct {
	key   *ecdsa.PrivateKey
	keyID string
}

// Open loads the key from dir, and creates it the first time.
func Open(dir string) (*Issuer, error) {
	path := filepath.Join(dir, "token.pem")
	data, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		data, err = create(path)
	}
	if err != nil {
		return nil, err
	}
	key, err := jwt.ParseECPrivateKeyFromPEM(data)
	if err == nil && key.Curve != elliptic.P256() {
		err = errors.New("the key is not on P-256")
	}
	if err != nil {
		return nil, fmt.Errorf("%s is damaged (%w); restore it, or remove it to get a new key", path, err)
	}
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	sum := sha256.Sum256(public)
	return &Issuer{key, base64.RawURLEncoding.EncodeToString(sum[:])}, err
}

func create(path string) ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	der, err := x509.MarshalPKCS8PrivateKey(key)
	if err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o700)); err != nil {
		return nil, err
	}
	data := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})
	return data, datadir.WriteFile(path, data)
}

// Issue returns a token, and the time at which to replace it. All tokens for one pod and request
// have the same length.
func (i *Issuer) Issue(pod *workload.Pod, request *corev1.ServiceAccountTokenProjection) (token string, renew time.Time, err error) {
	lifetime := defaultLifetime
	if request.ExpirationSeconds != nil {
		lifetime = time.Duration(*request.ExpirationSeconds) * time.Second
	}
	now := time.Now().Truncate(time.Second) // which also makes renew a time of the wall clock, as expiry is
	namespace, account := pod.Revision.Namespace, pod.ServiceAccount()
	subject := "system:serviceaccount:" + namespace + ":" + account
	unsigned := jwt.NewWithClaims(jwt.SigningMethodES256, jwt.MapClaims{
		"iss": issuer,
		"sub": subject,
		"aud": []string{cmp.Or(request.Audience, issuer)},
		"iat": now.Unix(),
		"nbf": now.Unix(),
		"exp": now.Add(lifetime).Unix(),
		"jti": uuid.NewString(),
		"kubernetes.io": map[string]any{
			"namespace": namespace,
			"node":      map[string]string{"name": pod.NodeName},
			"pod":       map[string]string{"name": pod.Name, "uid": pod.UID},
			// An account is only a name here, so its UID is made from that.
			"serviceaccount": map[string]string{"name": account, "uid": uuid.NewSHA1(uuid.NameSpaceURL, []byte(i.keyID+subject)).String()},
		},
	})
	unsigned.Header["kid"] = i.keyID
	token, err = unsigned.SignedString(i.key)
	return token, now.Add(min(lifetime/5*4, longestUse)), err
}
