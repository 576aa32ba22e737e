package access

import (
	"net/http"
	"slices"
	"strings"
)

const (
	corsPrefix    = "Access-Control-"
	exposeHeaders = corsPrefix + "Expose-Headers"
)

// CORS says which pages may call a path. As with ingress-nginx, every answer states it all, and the browser judges.
type CORS struct {
	// Origins are in lower case, and none means any. In one such as https://*.example.com, the star is one label.
	Origins []string `json:",omitempty"`
	// These are the values of headers, which are left out if empty.
	Methods, Headers, Expose, MaxAge string
	Credentials                      bool
}

// Answer sets the headers of a response. It reports whether the request was a preflight, which it has then answered.
func (c *CORS) Answer(w http.ResponseWriter, r *http.Request) bool {
	header, origin := w.Header(), "*"
	if len(c.Origins) > 0 {
		header.Add("Vary", "Origin")
		origin = r.Header.Get("Origin")
	}
	if len(c.Origins) == 0 || c.allows(strings.ToLower(origin)) {
		set := func(name, value string) {
			if value != "" {
				header.Set(name, value)
			}
		}
		set(corsPrefix+"Allow-Origin", origin)
		set(corsPrefix+"Allow-Methods", c.Methods)
		set(corsPrefix+"Allow-Headers", c.Headers)
		set(corsPrefix+"Max-Age", c.MaxAge)
		set(exposeHeaders, c.Expose)
		if c.Credentials {
			set(corsPrefix+"Allow-Credentials", "true")
		}
	}
	if r.Method == http.MethodOptions {
		w.WriteHeader(http.StatusNoContent)
	}
	return r.Method == http.MethodOptions
}

func (c *CORS) allows(origin string) bool {
	return slices.ContainsFunc(c.Origins, func(allowed string) bool {
		scheme, domain, wild := strings.Cut(allowed, "*")
		if !wild {
			return origin == allowed
		}
		host, sameScheme := strings.CutPrefix(origin, scheme)
		label, sameDomain := strings.CutSuffix(host, domain)
		return sameScheme && sameDomain && label != "" && strings.Trim(label, "abcdefghijklmnopqrstuvwxyz0123456789-") == ""
	})
}

// Overrule removes the headers of a program that would double or widen those of Answer. It may be called on nil.
func (c *CORS) Overrule(header http.Header) {
	if c == nil {
		return
	}
	for name := range header {
		if strings.HasPrefix(name, corsPrefix) && (name != exposeHeaders || c.Expose != "") {
			delete(header, name)
		}
	}
}
