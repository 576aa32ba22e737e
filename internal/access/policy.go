// Package access decides who may pass the gateway: a path by password and by the origin of a web page, and
// a service by token, caller and rate. Its rules are plain data, since they travel to a cluster's gateways as JSON.
package access

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

// A Policy is what one object asks of the requests that reach its programs. A request must pass each part that is set.
type Policy struct {
	// Namespace and Owner name the object. All hosts that have its policy share one rate.
	Namespace, Owner string
	// Broken says that the policy could not be read, so nothing passes.
	Broken bool `json:",omitempty"`
	// Callers has namespaces, and single callers as Caller.String spells them.
	Callers []string `json:",omitempty"`
	JWT     *JWT     `json:",omitempty"`
	Rate    Rate     `json:",omitzero"`
}

// JWT says which bearer tokens are good.
type JWT struct {
	Issuer string
	// Audiences are those of which a token must name one.
	Audiences []string
	// Keys is the URL of the issuer's key set. If it is empty, OpenID Connect discovery finds that.
	Keys string `json:",omitempty"`
	// Trusted are the hosts, with their ports, that the operator has exempted from the rules for such URLs.
	Trusted []string `json:",omitempty"`
}

// A Rate allows so many requests in a period, all at once if none has come for that long. Its zero value is no limit.
type Rate struct {
	Requests int
	Per      time.Duration
}

// A Caller is who makes a request from inside. Its zero value is the world, or someone unknown.
type Caller struct {
	Namespace string
	// Name is a service account, KIND/NAME for a trigger, or empty if only the namespace is known.
	Name string
}

func (c Caller) String() string { return strings.TrimSuffix(c.Namespace+"/"+c.Name, "/") }

func (c Caller) isTrigger() bool { return strings.Contains(c.Name, "/") }

func (p *Policy) lists(c Caller) bool {
	return c.Namespace != "" && (slices.Contains(p.Callers, c.Namespace) || slices.Contains(p.Callers, c.String()))
}

// exempts reports whether a caller needs no token. A trigger has none, and anyone may aim one at any service.
func (p *Policy) exempts(c Caller) bool {
	return c.isTrigger() && (c.Namespace == p.Namespace || p.lists(c))
}

// A Refusal is the answer to a request that may not pass. It tells a stranger nothing of the policy or the issuer.
type Refusal struct {
	Status int
	text   string
}

func (r *Refusal) Error() string { return r.text }

// Passing reports whether the same request may pass later, with no change of policy.
func (r *Refusal) Passing() bool {
	return r.Status == http.StatusTooManyRequests || r.Status == http.StatusServiceUnavailable
}

var (
	errBroken    = &Refusal{http.StatusServiceUnavailable, "the service's policy is not valid: its status says why"}
	errNoKeys    = &Refusal{http.StatusServiceUnavailable, "the token cannot be checked now: try again later"}
	errStranger  = &Refusal{http.StatusForbidden, "the service's policy does not list this caller"}
	errTooMany   = &Refusal{http.StatusTooManyRequests, "the service's rate limit is reached: try again later"}
	errNoToken   = &Refusal{http.StatusUnauthorized, "a token is needed: send it as Authorization: Bearer TOKEN"}
	errBadToken  = &Refusal{http.StatusUnauthorized, "the token is not valid for this service"}
	errOldToken  = &Refusal{http.StatusUnauthorized, "the token has expired, or is not valid yet: get a new one"}
	errLongToken = &Refusal{http.StatusUnauthorized, "the token is longer than 16 KiB"}
)
