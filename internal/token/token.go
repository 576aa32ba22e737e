// Package token signs and verifies service account tokens: JWTs with the claims that Kubernetes gives them.
package token

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"errors"
	"fmt"
	"path/filepath"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"

	"rouse.dev/rouse/internal/certs/keys"
	"rouse.dev/rouse/internal/datadir"
	"rouse.dev/rouse/internal/workload"
)

const (
	// APIAudience is the audience of a token that names none, and the issuer of all.
	APIAudience = "https://kubernetes.default.svc.cluster.local"

	// DefaultLifetime is that of a token that asks for none. One that is asked of the API lies between the other two.
	DefaultLifetime, ShortestLifetime, LongestLifetime = time.Hour, 10 * time.Minute, 365 * 24 * time.Hour
	// longestUse is the age at which a token is replaced, however long it would last.
	longestUse = 24 * time.Hour
)

// An Issuer signs tokens with one key.
type Issuer struct {
	key   *ecdsa.PrivateKey
	keyID string
	pods  sync.Map // the UIDs of those that have tokens
}

// Open loads the key from dir, and creates it the first time.
func Open(dir string) (*Issuer, error) {
	path := filepath.Join(dir, "token.pem")
	data, err := datadir.ReadOrCreate(path, keys.NewPEM)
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
	return &Issuer{key: key, keyID: base64.RawURLEncoding.EncodeToString(sum[:])}, err
}

// Claims are what a token says, under Kubernetes's names.
type Claims struct {
	jwt.RegisteredClaims
	Holder Holder `json:"kubernetes.io"`
}

// A Holder is whom a token is for. Pod and Node are set in an instance's.
type Holder struct {
	Namespace string `json:"namespace"`
	Account   Named  `json:"serviceaccount"`
	Pod       Named  `json:"pod,omitzero"`
	Node      Named  `json:"node,omitzero"`
}

// Named refers to an object.
type Named struct {
	Name string `json:"name"`
	UID  string `json:"uid,omitempty"`
}

// Issue returns a token that holds until its pod is released, and the time at which to replace it.
// All tokens for one pod and request have the same length.
func (i *Issuer) Issue(pod *workload.Pod, request *corev1.ServiceAccountTokenProjection) (token string, renew time.Time, err error) {
	lifetime := DefaultLifetime
	if request.ExpirationSeconds != nil {
		lifetime = time.Duration(*request.ExpirationSeconds) * time.Second
	}
	i.pods.Store(pod.UID, struct{}{})
	token, issued, err := i.sign(Holder{
		Namespace: pod.Revision.Namespace, Account: Named{pod.ServiceAccount(), pod.AccountUID}, Pod: Named{pod.Name, pod.UID}, Node: Named{Name: pod.NodeName},
	}, []string{cmp.Or(request.Audience, APIAudience)}, lifetime)
	return token, issued.Add(min(lifetime/5*4, longestUse)), err
}

// Release ends the tokens of a pod.
func (i *Issuer) Release(pod *workload.Pod) { i.pods.Delete(pod.UID) }

// Grant returns a token that is bound to no pod.
func (i *Issuer) Grant(account *corev1.ServiceAccount, audiences []string, lifetime time.Duration) (token string, expires time.Time, err error) {
	token, issued, err := i.sign(Holder{Namespace: account.Namespace, Account: Named{account.Name, string(account.UID)}}, audiences, lifetime)
	return token, issued.Add(lifetime), err
}

func (i *Issuer) sign(holder Holder, audiences []string, lifetime time.Duration) (token string, issued time.Time, err error) {
	issued = time.Now().Truncate(time.Second) // which also makes it a time of the wall clock, as expiry is
	unsigned := jwt.NewWithClaims(jwt.SigningMethodES256, Claims{jwt.RegisteredClaims{
		Issuer: APIAudience, Subject: "system:serviceaccount:" + holder.Namespace + ":" + holder.Account.Name, Audience: audiences, ID: uuid.NewString(),
		IssuedAt: jwt.NewNumericDate(issued), NotBefore: jwt.NewNumericDate(issued), ExpiresAt: jwt.NewNumericDate(issued.Add(lifetime)),
	}, holder})
	unsigned.Header["kid"] = i.keyID
	token, err = unsigned.SignedString(i.key)
	return token, issued, err
}

// Verify returns the claims of a token that is signed by this issuer, in its time, meant for one of the
// audiences, and not of a pod that is gone. Whether its account exists is for the caller to say.
func (i *Issuer) Verify(token string, audiences []string) (*Claims, error) {
	if len(audiences) == 0 {
		audiences = []string{APIAudience}
	}
	claims := &Claims{}
	_, err := jwt.ParseWithClaims(token, claims, func(*jwt.Token) (any, error) { return i.key.Public(), nil }, jwt.WithValidMethods([]string{jwt.SigningMethodES256.Name}),
		jwt.WithIssuer(APIAudience), jwt.WithAudience(audiences...), jwt.WithExpirationRequired())
	if err != nil {
		return nil, err
	}
	if _, alive := i.pods.Load(claims.Holder.Pod.UID); claims.Holder.Pod != (Named{}) && !alive {
		return nil, errors.New("the token's instance has ended")
	}
	return claims, nil
}
