package certs

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/mholt/acmez/v3/acme"
)

// failure is an order that gave no certificate.
type failure struct {
	err error
	// reached means that the CA answered, so the order may have counted against its limits.
	reached bool
	// retryAfter is the pause that the CA asked for, if any.
	retryAfter time.Duration
}

// order gets a host one certificate or one failure. Once ctx has ended it leaves the host alone.
func (s *Store) order(ctx context.Context, h *host) {
	select {
	case s.turns <- struct{}{}:
		defer func() { <-s.turns }()
	case <-ctx.Done():
		return
	}
	name := h.Name
	cert, failed := s.ca.issue(ctx, name)
	var err error
	if failed == nil {
		// Even for a host that has been withdrawn: a CA issues few certificates for one name.
		if err = s.ca.folder.save(name, cert); err != nil {
			err = fmt.Errorf("the certificate for %s cannot be stored (%w); repair the data folder, or a restart will order another", name, err)
		}
	}

	s.mu.Lock()
	if ctx.Err() != nil {
		s.mu.Unlock()
		return
	}
	h.cancelOrder()
	now := time.Now()
	if failed == nil {
		h.issued, h.refused, h.unreached = cert, 0, 0
		// A certificate that is dated far back may be due on arrival, which must not make a loop.
		h.due = now.Add(max(renewal(cert.Leaf).Sub(now), cert.Leaf.NotAfter.Sub(now)/2)).Round(0)
	} else {
		count := &h.unreached
		if failed.reached {
			count = &h.refused
		}
		*count++
		h.due = now.Add(s.backoff(*failed, *count)).Round(0)
		err = failed.explain(name, h.issued != nil, h.due)
	}
	h.err = err
	s.settleLocked(h)
	s.mu.Unlock()

	if failed == nil {
		slog.Info("Certificate issued", "host", name, "expires", cert.Leaf.NotAfter)
	}
	if err != nil {
		slog.Warn("Certificate needs attention", "host", name, "error", err)
	}
}

// renewal is when a third of a certificate's life is left.
func renewal(leaf *x509.Certificate) time.Time {
	return leaf.NotAfter.Add(-leaf.NotAfter.Sub(leaf.NotBefore) / 3)
}

// backoff returns the pause after the nth failure of its kind, counted from 1.
//
// Let's Encrypt allows a name five failed validations, and gives one back every twelve minutes. An
// order can use two, one for each kind of challenge, so only the first retry can be early.
func backoff(f failure, n int) time.Duration {
	const day = 24 * time.Hour
	var pause time.Duration
	switch {
	case !f.reached:
		pause = min(5*time.Second<<min(n-1, 10), 10*time.Minute)
	case n == 1:
		pause = 2 * time.Minute
	default:
		pause = min(15*time.Minute<<min(n-2, 10), day)
	}
	return max(pause, min(f.retryAfter, 7*day))
}

func (f failure) explain(name string, renewing bool, next time.Time) error {
	verb := "get a"
	if renewing {
		verb = "renew the"
	}
	cause, remedy := f.err.Error(), "check the ACME directory's URL and that this machine can reach it"
	if problem, ok := errors.AsType[acme.Problem](f.err); ok {
		cause = "the CA says " + problem.Detail
		switch problem.Type {
		case acme.ProblemTypeConnection, acme.ProblemTypeDNS, acme.ProblemTypeTLS,
			acme.ProblemTypeUnauthorized, acme.ProblemTypeIncorrectResponse:
			remedy = "point the name's DNS records at this machine and open port 80 or 443"
		case acme.ProblemTypeCAA:
			remedy = "allow this CA in the domain's CAA records"
		case acme.ProblemTypeRateLimited:
			remedy = "wait for the CA's limit to pass, or supply a certificate"
		case acme.ProblemTypeInvalidContact, acme.ProblemTypeUnsupportedContact:
			remedy = "correct the ACME email address"
		case acme.ProblemTypeRejectedIdentifier:
			remedy = "use a domain that you own, or supply a certificate"
		default:
			remedy = "check the name's DNS records and that port 80 or 443 is open, or supply a certificate"
		}
	} else if errors.Is(f.err, errExpiredOnArrival) {
		remedy = "check this machine's clock"
	}
	// A CA may quote a page that it fetched, and this text goes into an object's status.
	return fmt.Errorf("cannot %s certificate for %s (%.400s); %s (next try at %s)",
		verb, name, strings.Join(strings.Fields(cause), " "), remedy, stamp(next))
}
