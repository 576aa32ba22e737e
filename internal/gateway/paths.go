package gateway

import (
	"cmp"
	"net/http"
	"net/url"
	glob "path"
	"regexp"
	"slices"
	"strings"

	"rouse.dev/rouse/internal/access"
)

// AnyHost is the name of the Host that answers the world for the names that no other has.
const AnyHost = "any-host.cluster.local"

// separators are what some server or other takes for the end of a segment.
const separators = `/\`

// separatorInParameter finds one that ends a segment here, and that a servlet would drop with its parameter.
var separatorInParameter = regexp.MustCompile(`(?i);[^/]*(%2f|%5c|\\)`)

// A Path leads a part of a host to an internal one.
type Path struct {
	// Prefix is whole segments, not encoded, each with a slash before it. So the root's is empty.
	Prefix string
	// Base takes the place of the prefix, and has the same form but may end with a slash.
	Base string
	// Alias names the internal host. While there is none, requests get 503.
	Alias string
	// Plain exempts the path from its host's Redirect.
	Plain bool `json:",omitempty"`

	Users *access.Users `json:",omitempty"` // nil lets everyone pass
	CORS  *access.CORS  `json:",omitempty"`
}

// MatchHost reports whether a name fits one of the patterns, in which a star is any text within a label.
func MatchHost(patterns []string, name string) bool {
	name = strings.ReplaceAll(name, ".", "/")
	return slices.ContainsFunc(patterns, func(pattern string) bool {
		fits, _ := glob.Match(strings.ReplaceAll(pattern, ".", "/"), name)
		return fits
	})
}

// fallback returns the host for a public name that the table lacks, or nil.
func (t *Table) fallback(name string) *Host {
	if host, _ := t.find(AnyHost, false); host != nil && !IsInternalHost(name) && !MatchHost(host.Except, name) {
		return host
	}
	return nil
}

// servePath chooses by the decoded path, and gives the program the prefix as the rule spells it. So
// no spelling leads past one rule to what a program would take for the path of another.
func (g *Gateway) servePath(w http.ResponseWriter, r *http.Request, named *Host) {
	if hasDotSegment(r.URL.Path) {
		http.Error(w, "the path has a segment that is . or ..", http.StatusBadRequest)
		return
	}
	if strings.Contains(r.URL.Path, ";") && separatorInParameter.MatchString(cmp.Or(r.URL.RawPath, r.URL.EscapedPath())) {
		http.Error(w, "a parameter of the path has a slash or a backslash", http.StatusBadRequest)
		return
	}
	rule, rest := named.longest(r.URL.Path)
	if rule == nil {
		http.Error(w, "no trigger has this path", http.StatusNotFound)
		return
	}
	if !rule.Plain && g.redirected(w, r, named) ||
		rule.CORS != nil && rule.CORS.Answer(w, r) ||
		rule.Users != nil && !g.passwords.Admit(w, r, rule.Users) {
		return
	}
	bound := *g
	bound.rule = rule
	host := bound.hostOf(r)
	if host == nil {
		g.refusals.count(statusOf(errNotReady))
		http.Error(w, errNotReady.Error(), statusOf(errNotReady))
		return
	}
	r = r.WithContext(r.Context()) // a copy, since the URL is the server's
	r.URL = rule.rewrite(*r.URL, rest)
	bound.serveHost(w, r, host, rest)
}

// longest returns the rule for a decoded path, or nil, and what follows its prefix.
func (h *Host) longest(decoded string) (rule *Path, rest string) {
	for i := range h.Paths {
		if other := &h.Paths[i]; rule == nil || len(other.Prefix) > len(rule.Prefix) {
			if after, found := other.cut(decoded); found {
				rule, rest = other, after
			}
		}
	}
	return rule, rest
}

func (p *Path) cut(decoded string) (rest string, found bool) {
	for prefix := p.Prefix; prefix != ""; {
		var want, got string
		for want, prefix = segment(prefix); got == "" && decoded != ""; {
			got, decoded = segment(decoded)
		}
		if got != want {
			return "", false
		}
	}
	return decoded, true
}

// segment returns the first one's name, without the parameters that a servlet would drop.
func segment(decoded string) (name, rest string) {
	name = strings.TrimLeft(decoded, separators)
	if end := strings.IndexAny(name, separators); end >= 0 {
		name, rest = name[:end], name[end:]
	}
	name, _, _ = strings.Cut(name, ";")
	return name, rest
}

func hasDotSegment(decoded string) bool {
	for name := ""; decoded != ""; {
		if name, decoded = segment(decoded); name == "." || name == ".." {
			return true
		}
	}
	return false
}

// rewrite leaves the rest as the client has encoded it, but for the separators that it begins with, and
// for what a path may not hold: some servers end one at a # or at a byte that is a space to them.
func (p *Path) rewrite(target url.URL, rest string) *url.URL {
	raw, base := cmp.Or(target.RawPath, target.EscapedPath()), p.Base
	if rest != "" || base == "" {
		base, rest = strings.TrimSuffix(base, "/")+"/", strings.TrimLeft(rest, separators)
	}
	for range len(target.Path) - len(rest) {
		if raw[0] == '%' {
			raw = raw[2:]
		}
		raw = raw[1:]
	}
	target.Path, target.RawPath = base+rest, encoded(base)+escapePath(raw)
	return &target
}

func encoded(decoded string) string { return (&url.URL{Path: decoded}).EscapedPath() }

// mount is the encoded prefix under which a client sees the program. It may be called on nil.
func (p *Path) mount() string {
	if p == nil {
		return ""
	}
	return encoded(p.Prefix)
}
