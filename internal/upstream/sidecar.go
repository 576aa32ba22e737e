package upstream

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"rouse.dev/rouse/internal/mutual"
	"rouse.dev/rouse/internal/socket"
)

// A sidecar stands between a gateway and a program. It may refuse a request, which the program then
// has not seen. So that any request can go elsewhere, a body is held back until the sidecar has
// answered 100, which it does once it has a slot and a connection to the program.
const (
	// KeyHeader proves to a sidecar that a request is a gateway's.
	KeyHeader = "Rouse-Key"
	// RefusalHeader marks a response as the sidecar's refusal. Its value is a Refusal.
	RefusalHeader = "Rouse-Refusal"
)

// A Refusal is a sidecar's reason. As an error it is an ErrNotSent.
type Refusal string

// The reasons.
const (
	Busy     Refusal = "busy"
	NotReady Refusal = "not ready"
	Draining Refusal = "draining"
	// Stranger is for a wrong key, as when an address has passed to another instance.
	Stranger Refusal = "unknown gateway"
)

func (r Refusal) Error() string { return "the sidecar refused the request: " + string(r) }

func (Refusal) Unwrap() error { return ErrNotSent }

const tlsKeyPrefix = "tls:"

// TLSKey returns the key by which a gateway speaks mutual TLS with the sidecar of that secret.
// Unlike any other, it is never sent.
func TLSKey(secret string) string { return tlsKeyPrefix + secret }

func overTLS(dial func(context.Context) (net.Conn, error), secret string) func(context.Context) (net.Conn, error) {
	config := sync.OnceValues(func() (*tls.Config, error) { return mutual.ForGateway(secret).Config() }) // not under the pool's lock
	return func(ctx context.Context) (net.Conn, error) {
		config, err := config()
		if err != nil {
			return nil, err
		}
		to, err := dial(ctx)
		if err != nil {
			return nil, err
		}
		return mutual.Client(ctx, socket.Quick(to), config)
	}
}

// NewForSidecar is New for an instance whose sidecar knows the key.
func NewForSidecar(dial func(context.Context) (net.Conn, error), h2c bool, key string) *Client {
	if secret, secure := strings.CutPrefix(key, tlsKeyPrefix); secure {
		dial, key = overTLS(dial, secret), "tls"
	}
	c := New(dial, h2c)
	c.key = []string{key}
	if h2c {
		// Or requests would go on using the connection to a node that is gone. A busy sidecar has time to answer.
		c.h2c.HTTP2 = &http.HTTP2Config{SendPingTimeout: time.Second, PingTimeout: 5 * time.Second}
		c.h2c.IdleConnTimeout = 30 * time.Second
	}
	return c
}

func (c *Client) doThroughSidecar(call Call) (*http.Response, error) {
	call.Request.Header[KeyHeader] = c.key
	var body *heldBody
	if call.Request.Body != nil {
		body = &heldBody{ReadCloser: call.Request.Body, decided: make(chan struct{})}
		call.Request = call.Request.WithContext(call.Request.Context())
		call.Request.Body, call.proceed = body, func() { body.decide(true) }
	}
	res, err := c.send(call)
	var refusal Refusal
	if err == nil {
		refusal = Refusal(res.Header.Get(RefusalHeader))
	}
	released := body != nil && body.decide(err == nil && refusal == "")
	if refusal == "" {
		return res, err
	}
	_ = res.Body.Close()
	if released { // some of the body may be gone
		return nil, errSilent
	}
	return nil, refusal
}

// A heldBody leaves its source alone until it is released.
type heldBody struct {
	io.ReadCloser
	once     sync.Once
	decided  chan struct{}
	released bool
}

// decide reports whether the body is released. Only the first call has a say.
func (b *heldBody) decide(release bool) bool {
	b.once.Do(func() {
		b.released = release
		close(b.decided)
	})
	return b.released
}

func (b *heldBody) Read(p []byte) (int, error) {
	if <-b.decided; !b.released {
		return 0, ErrNotSent
	}
	return b.ReadCloser.Read(p)
}
