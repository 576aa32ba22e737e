package token

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/golang-jwt/jwt/v5"
	corev1 "k8s.io/api/core/v1"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/workload"
)

func TestATokenVerifiesWithTheStoredKey(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "pki")
	first, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	again, err := Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	pod := &workload.Pod{Revision: &servingv1.Revision{}, Name: "one", UID: "uid"}
	pod.Revision.Namespace, pod.Revision.Spec.ServiceAccountName = "shop", "robot"
	for _, c := range []struct {
		request       corev1.ServiceAccountTokenProjection
		audience      string
		lifetime, use time.Duration
	}{
		{corev1.ServiceAccountTokenProjection{}, issuer, time.Hour, 48 * time.Minute},
		{corev1.ServiceAccountTokenProjection{Audience: "api", ExpirationSeconds: new(int64(600))}, "api", 10 * time.Minute, 8 * time.Minute},
		{corev1.ServiceAccountTokenProjection{ExpirationSeconds: new(int64(1 << 32))}, issuer, 1 << 32 * time.Second, 24 * time.Hour},
	} {
		text, renew, err := first.Issue(pod, &c.request)
		if err != nil {
			t.Fatal(err)
		}
		var claims struct {
			jwt.RegisteredClaims
			Kubernetes map[string]any `json:"kubernetes.io"`
		}
		_, err = jwt.ParseWithClaims(text, &claims, func(*jwt.Token) (any, error) { return again.key.Public(), nil },
			jwt.WithAudience(c.audience), jwt.WithIssuer(issuer), jwt.WithSubject("system:serviceaccount:shop:robot"))
		if err != nil {
			t.Fatal(err)
		}
		if issued := claims.IssuedAt.Time; claims.ExpiresAt.Sub(issued) != c.lifetime || renew.Sub(issued) != c.use {
			t.Errorf("issued at %v, renewed at %v, expires at %v; want %v and %v later", issued, renew, claims.ExpiresAt, c.use, c.lifetime)
		}
		if got := fmt.Sprint(claims.Kubernetes["pod"]); got != "map[name:one uid:uid]" {
			t.Errorf("the pod is %s", got)
		}
	}
}

func TestADamagedKeyIsNotReplaced(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "token.pem"), []byte("half"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := Open(dir); !strings.Contains(fmt.Sprint(err), "restore it") {
		t.Errorf("got %v, want an error with a remedy", err)
	}
}
