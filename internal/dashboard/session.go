package dashboard

import (
	"crypto/subtle"
	"encoding/json"
	"net/http"
	"strings"

	"rouse.dev/rouse/internal/apistatus"
)

// A Session is the right to use one process's credentials, for as long as that runs.
type Session struct {
	// Key is the secret that a page shows as its token.
	Key string
	// Namespace is where a viewer begins who cannot see all, or with Narrow any viewer.
	Namespace string
	Narrow    bool
}

const wrongKey = "this port takes only the link that its `rouse dashboard` has printed, and each run has a new one"

func tokenOf(r *http.Request) string {
	token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	return token
}

// admits may be called on nil. A token is then the API's to judge.
func (s *Session) admits(r *http.Request) bool {
	return s == nil || subtle.ConstantTimeCompare([]byte(tokenOf(r)), []byte(s.Key)) == 1
}

// describe tells a page where it is to begin.
func (o Options) describe(w http.ResponseWriter, r *http.Request) {
	answer := map[string]any{}
	if s := o.Session; !s.admits(r) {
		apistatus.Write(w, http.StatusUnauthorized, wrongKey)
		return
	} else if s != nil {
		answer = map[string]any{"namespace": s.Namespace, "narrow": s.Narrow, "server": o.API.Host}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer)
}
