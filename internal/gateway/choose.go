package gateway

import (
	"cmp"
	"math/rand/v2"
	"net/http"
	"time"

	"rouse.dev/rouse/internal/pool"
)

const (
	tagHeader          = "Knative-Serving-Tag"
	defaultRouteHeader = "Knative-Serving-Default-Route"
	stickyCookie       = "rouse-revision"
)

// choose picks a request's revision: by its tag header, by its cookie, or by lot. It sets the
// headers that tell the program and the client of the choice. The rule may be nil.
func (h *Host) choose(r *http.Request, response http.Header, rule *Path) pool.Key {
	if h.Tag != "" {
		r.Header[tagHeader] = []string{h.Tag}
		delete(r.Header, defaultRouteHeader)
	} else if h.Tags != nil {
		if key, ok := h.Tags[r.Header.Get(tagHeader)]; ok {
			delete(r.Header, defaultRouteHeader)
			return key
		}
		r.Header[defaultRouteHeader] = []string{"true"}
	}
	if h.Sticky == 0 || len(h.Targets) == 1 {
		return h.draw()
	}
	// A cookie counts only for a revision that has a share, so a rollback moves everyone.
	if cookie, err := r.Cookie(stickyCookie); err == nil {
		for _, target := range h.Targets {
			if target.Revision.Name == cookie.Value {
				return target.Revision
			}
		}
	}
	key := h.draw()
	cookie := http.Cookie{
		Name: stickyCookie, Value: key.Name, Path: cmp.Or(rule.mount(), "/"), MaxAge: int(h.Sticky / time.Second),
		HttpOnly: true, Secure: r.TLS != nil, SameSite: http.SameSiteLaxMode,
	}
	response["Set-Cookie"] = []string{cookie.String()}
	return key
}

func (h *Host) draw() pool.Key {
	point := rand.IntN(100)
	for _, target := range h.Targets {
		if point -= target.Percent; point < 0 {
			return target.Revision
		}
	}
	return pool.Key{}
}
