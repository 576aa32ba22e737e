package volume

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/golang-jwt/jwt/v5"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	servingv1 "rouse.dev/rouse/api/serving/v1"
	"rouse.dev/rouse/internal/token"
	"rouse.dev/rouse/internal/workload"
)

type oneSecret struct {
	workload.Sources
	secret *corev1.Secret
}

func (s *oneSecret) Secret(string, string) *corev1.Secret { return s.secret }

func TestTokensNeverExpireInASandbox(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		must := func(err error) {
			t.Helper()
			if err != nil {
				t.Fatal(err)
			}
		}
		issuer, err := token.Open(t.TempDir())
		revision, sources := &servingv1.Revision{}, &oneSecret{secret: &corev1.Secret{}}
		must(errors.Join(err, yaml.Unmarshal([]byte(`{containers: [{name: app}], volumes: [{name: v, projected: {sources: [
			{secret: {name: gone}}, {serviceAccountToken: {path: token, expirationSeconds: 600}}]}}]}`), &revision.Spec)))
		dir := t.TempDir()
		s, err := Make(Options{Pod: &workload.Pod{Revision: revision, Sources: sources}, Dir: dir, Tokens: issuer, Renewer: new(Renewer), Warn: func(err error) {
			if err != nil {
				t.Error(err)
			}
		}})
		must(err)
		defer s.Close()
		sources.secret = nil

		// A second name for the file stands in for a subPath mount, which also stays with the file.
		whole, part := filepath.Join(s.volumes["v"].dir, "token"), filepath.Join(dir, "part")
		steady, err := s.Steady("v", dir)
		must(errors.Join(err, os.Link(filepath.Join(steady, "token"), part)))

		seen := map[string]bool{}
		for range 30 {
			for _, path := range []string{whole, part} {
				text, err := os.ReadFile(path)
				must(err)
				var claims jwt.RegisteredClaims
				_, _, err = jwt.NewParser().ParseUnverified(string(text), &claims)
				must(err)
				if left := time.Until(claims.ExpiresAt.Time); left < time.Minute {
					t.Fatalf("%s has a token with %v left", path, left)
				}
				seen[claims.ID] = true
			}
			<-time.After(time.Minute)
			synctest.Wait()
		}
		if len(seen) != 4 {
			t.Errorf("30 minutes took %d tokens, want one for every 8", len(seen))
		}
	})
}
