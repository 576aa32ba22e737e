package dashboard

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/json"
	"net/http"
	"strings"
	"sync/atomic"

	"rouse.dev/rouse/internal/apistatus"
)

// A Session is the right to use one process's credentials, for as long as that runs.
type Session struct {
	// Key is what a page shows. Ticket can be exchanged for it once, and so may stand in a command line, which other users see.
	Key, Ticket string
	// Namespace is where a viewer begins who cannot see all, or with Narrow any viewer.
	Namespace string
	Narrow    bool

	exchanged atomic.Bool
}

// NewSession makes its secrets.
func NewSession(namespace string) *Session {
	return &Session{Key: rand.Text(), Ticket: rand.Text(), Namespace: namespace}
}

const wrongKey = "this link has been used, or is of an earlier run: open the one that `rouse dashboard` has printed"

func same(a, b string) bool { return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1 }

func tokenOf(r *http.Request) string {
	token, _ := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer ")
	return token
}

// signIn says what a page is to show from now on. A token is the API's to judge, at each request.
func (o Options) signIn(w http.ResponseWriter, r *http.Request) {
	answer := map[string]any{"token": tokenOf(r)}
	if s := o.Session; s != nil {
		if !same(tokenOf(r), s.Key) && (!same(tokenOf(r), s.Ticket) || s.exchanged.Swap(true)) {
			apistatus.Write(w, http.StatusUnauthorized, wrongKey)
			return
		}
		answer = map[string]any{"token": s.Key, "namespace": s.Namespace, "narrow": s.Narrow, "server": o.API.Host}
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(answer)
}
