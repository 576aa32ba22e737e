package token

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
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
		{corev1.ServiceAccountTokenProjection{}, APIAudience, time.Hour, 48 * time.Minute},
		{corev1.ServiceAccountTokenProjection{Audience: "api", ExpirationSeconds: new(int64(600))}, "api", 10 * time.Minute, 8 * time.Minute},
		{corev1.ServiceAccountTokenProjection{ExpirationSeconds: new(int64(1 << 32))}, APIAudience, 1 << 32 * time.Second, 24 * time.Hour},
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
			jwt.WithAudience(c.audience), jwt.WithIssuer(APIAudience), jwt.WithSubject("system:serviceaccount:shop:robot"))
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

func TestATokenEndsWithItsTimeOrItsPod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		issuer, err := Open(t.TempDir())
		other, otherErr := Open(t.TempDir())
		pod := &workload.Pod{Revision: &servingv1.Revision{}, Name: "one", UID: "uid"}
		bound, _, boundErr := issuer.Issue(pod, &corev1.ServiceAccountTokenProjection{})
		granted, _, grantErr := issuer.Grant(&corev1.ServiceAccount{}, []string{APIAudience}, time.Hour)
		if err := errors.Join(err, otherErr, boundErr, grantErr); err != nil {
			t.Fatal(err)
		}
		expect := func(by *Issuer, token, want string, audiences ...string) {
			t.Helper()
			if _, err := by.Verify(token, audiences); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("got %v, want %s", err, want)
			}
		}
		time.Sleep(time.Hour - time.Second)
		expect(issuer, bound, "<nil>")
		expect(issuer, bound, "<nil>", "vault", APIAudience)
		expect(issuer, bound, "audience", "vault")
		expect(other, granted, "signature")
		issuer.Release(pod)
		expect(issuer, bound, "instance has ended")
		expect(issuer, granted, "<nil>")
		time.Sleep(time.Second)
		expect(issuer, granted, "expired")
	})
}
