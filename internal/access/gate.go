package access

import (
	"math"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"
)

// The headers that tell a program what has been verified.
const (
	// SubjectHeader has the token's sub, percent-encoded where it is not visible ASCII.
	SubjectHeader = "Rouse-Subject"
	// CallerHeader has the Caller, if the policy lists callers or has exempted it from a token.
	CallerHeader = "Rouse-Caller"
)

// A Gate holds requests to policies. It does nothing between requests, and its zero value is ready to use.
type Gate struct {
	// now is nil for the real time.
	now     func() time.Time
	issuers ledger[keySource, *keyring]
	buckets ledger[bucketKey, *rate.Limiter]
}

type bucketKey struct {
	namespace, owner string
	Rate
}

func (g *Gate) time() time.Time {
	if g.now != nil {
		return g.now()
	}
	return time.Now()
}

// Admit returns nil if a request passes all the policies, and then has given it the headers of its
// identity. Otherwise it has set those of the refusal in response.
func (g *Gate) Admit(r *http.Request, response http.Header, policies []Policy, who Caller) *Refusal {
	forgetLookalikes(r.Header)
	for i := range policies {
		if refusal := g.identify(r, &policies[i], who); refusal != nil {
			switch refusal {
			case errNoToken:
				response.Set("WWW-Authenticate", "Bearer")
			case errBadToken, errOldToken, errLongToken:
				response.Set("WWW-Authenticate", `Bearer error="invalid_token"`)
			case errNoKeys:
				setRetry(response, fetchPace)
			}
			return refusal
		}
	}
	// Last, so that strangers cannot use up what is meant for the others.
	for i := range policies {
		if wait := g.spend(&policies[i]); wait > 0 {
			setRetry(response, wait)
			return errTooMany
		}
	}
	return nil
}

func (g *Gate) identify(r *http.Request, p *Policy, who Caller) *Refusal {
	if p.Broken {
		return errBroken
	}
	if len(p.Callers) > 0 && !p.lists(who) {
		return errStranger
	}
	if len(p.Callers) > 0 || p.JWT != nil && p.exempts(who) {
		r.Header[CallerHeader] = []string{who.String()}
	}
	if p.JWT == nil || p.exempts(who) {
		return nil
	}
	subject, refusal := g.verify(r, p.JWT)
	if refusal == nil {
		r.Header[SubjectHeader] = []string{visible(subject)}
	}
	return refusal
}

// spend returns 0 if the rate allows one more request, and otherwise how long it is until it does.
func (g *Gate) spend(p *Policy) time.Duration {
	if p.Rate.Requests == 0 {
		return 0
	}
	now := g.time()
	bucket := g.buckets.get(bucketKey{p.Namespace, p.Owner, p.Rate}, now, func() *rate.Limiter {
		return rate.NewLimiter(rate.Limit(float64(p.Rate.Requests)/p.Rate.Per.Seconds()), p.Rate.Requests)
	})
	if bucket.AllowN(now, 1) {
		return 0
	}
	return max(1, time.Duration((1-bucket.TokensAt(now))/float64(bucket.Limit())*float64(time.Second)))
}

func setRetry(response http.Header, wait time.Duration) {
	response.Set("Retry-After", strconv.Itoa(int(math.Ceil(wait.Seconds()))))
}

// Forget removes the headers of an identity from a request.
func Forget(header http.Header) {
	delete(header, SubjectHeader)
	delete(header, CallerHeader)
}

// forgetLookalikes also removes what a program of the CGI school would take for those headers, and a
// client's wish to have them dropped as hop-by-hop.
func forgetLookalikes(header http.Header) {
	for name := range header {
		if isIdentity(name) {
			delete(header, name)
		}
	}
	for i, line := range header["Connection"] {
		header["Connection"][i] = strings.Join(slices.DeleteFunc(strings.Split(line, ","), isIdentity), ",")
	}
}

func isIdentity(name string) bool {
	const prefix = len("Rouse-")
	name = strings.TrimSpace(name)
	return len(name) > prefix && strings.EqualFold(name[:prefix-1], "Rouse") &&
		(strings.EqualFold(name[prefix:], SubjectHeader[prefix:]) || strings.EqualFold(name[prefix:], CallerHeader[prefix:]))
}

// visible leaves the usual subjects as they are, such as auth0|7 and repo:shop/web:ref:refs/heads/main.
func visible(text string) string {
	const digits = "0123456789ABCDEF"
	encoded := make([]byte, 0, len(text))
	for _, b := range []byte(text) {
		if b <= ' ' || b > '~' || b == '%' {
			encoded = append(encoded, '%', digits[b>>4], digits[b&15])
		} else {
			encoded = append(encoded, b)
		}
	}
	return string(encoded)
}
