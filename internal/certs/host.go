package certs

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"regexp"
	"time"
)

// host is what a Store knows of one name, under the Store's mutex. Name never changes.
type host struct {
	Host  // with Issue true only if an order is possible
	owner string

	issued *tls.Certificate
	due    time.Time          // of the next order
	cancel context.CancelFunc // of the order under way, if any
	err    error              // of the last order
	// Failures since the last success, by whether the CA answered.
	refused, unreached int

	// The results of choose.
	serving *tls.Certificate
	state   State
	review  time.Time // when time alone may change them; zero for never
}

// choose picks the certificate to serve. An expired one is served for want of another, because
// a browser explains that better than a failed handshake.
func (h *host) choose(shared []*tls.Certificate, now time.Time) {
	h.serving, h.state, h.review = nil, State{}, time.Time{}
	if h.Own != nil {
		h.chooseOwn(now)
		return
	}
	for _, cert := range shared {
		if cert.Leaf.VerifyHostname(h.Name) != nil {
			continue
		}
		h.serving = cert
		h.reviewAt(now, cert.Leaf.NotBefore, cert.Leaf.NotAfter)
		if h.state.Err = untimely(cert.Leaf, "the shared certificate for "+h.Name, now); h.state.Err == nil {
			h.state = State{Source: Shared, Ready: true}
			return
		}
	}
	if !h.Issue {
		return
	}
	h.serving, h.state = h.issued, State{Source: Issued, Err: h.err}
	h.reviewAt(now, h.due)
	if h.issued != nil {
		// NotBefore is not checked: a CA's clock may be a little ahead of this one.
		h.state.Ready = now.Before(h.issued.Leaf.NotAfter)
		h.reviewAt(now, h.issued.Leaf.NotAfter)
	}
}

func (h *host) chooseOwn(now time.Time) {
	h.state.Source = Own
	leaf := h.Own.Leaf
	if leaf == nil {
		h.state.Err = errors.New("the certificate cannot be read; replace it")
		return
	}
	h.state.Err = Check(h.Own, h.Name, now)
	h.state.Ready = h.state.Err == nil
	if leaf.VerifyHostname(h.Name) == nil {
		h.serving = h.Own
		h.reviewAt(now, leaf.NotBefore, leaf.NotAfter)
	}
}

func (h *host) reviewAt(now time.Time, times ...time.Time) {
	for _, t := range times {
		if t.After(now) && (h.review.IsZero() || t.Before(h.review)) {
			h.review = t
		}
	}
}

func (h *host) cancelOrder() {
	if h.cancel != nil {
		h.cancel()
		h.cancel = nil
	}
}

func (s State) equal(other State) bool {
	return s.Source == other.Source && s.Ready == other.Ready && fmt.Sprint(s.Err) == fmt.Sprint(other.Err)
}

var (
	// Two labels or more, of which the last is no number. Such a name is also safe as a file's.
	domainName  = regexp.MustCompile(`^([a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?\.)+[a-z][a-z0-9-]{0,61}[a-z0-9]$`)
	privateName = regexp.MustCompile(`\.(localhost|local|internal|arpa)$`)
)

// issuable tells whether a public CA could validate a canonical name over HTTP or TLS.
func issuable(name string) bool {
	return len(name) <= 253 && domainName.MatchString(name) && !privateName.MatchString(name)
}
