package certs

import (
	"context"
	"crypto/tls"
	"sync"

	"github.com/mholt/acmez/v3"
	"github.com/mholt/acmez/v3/acme"
)

// challenges is the acmez.Solver of both kinds. It only holds the answers; the listeners give them.
type challenges struct {
	mu     sync.RWMutex
	byHost map[string]answer // at most one for each order in flight
}

// answer has a body for HTTP-01, or a certificate for TLS-ALPN-01.
type answer struct {
	token, body string
	cert        *tls.Certificate
	// order tells the challenge of a cancelled order from the same one in its successor.
	order context.Context
}

func newChallenges() *challenges { return &challenges{byHost: map[string]answer{}} }

func (c *challenges) Present(ctx context.Context, challenge acme.Challenge) error {
	a := answer{token: challenge.Token, order: ctx}
	if challenge.Type == acme.ChallengeTypeHTTP01 {
		a.body = challenge.KeyAuthorization
	} else {
		var err error
		if a.cert, err = acmez.TLSALPN01ChallengeCert(challenge); err != nil {
			return err
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := ctx.Err(); err != nil {
		return err
	}
	c.byHost[canonical(challenge.Identifier.Value)] = a
	return nil
}

// CleanUp relies on acmez to pass the context that Present got.
func (c *challenges) CleanUp(ctx context.Context, _ acme.Challenge) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for name, a := range c.byHost {
		if a.order == ctx {
			delete(c.byHost, name)
		}
	}
	return nil
}

// find returns the zero answer if a host has no challenge.
func (c *challenges) find(name string) answer {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.byHost[name]
}
