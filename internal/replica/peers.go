package replica

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/pool"
	"rouse.dev/rouse/internal/upstream"
)

// A loan is one HTTP/2 stream to the queue's owner. The response's header names the instance, and the slot
// is taken until the request's body ends, so a gateway that dies gives all of its slots back.
// The body is empty, or has the instance's refusal.
const nameHeader, addressHeader, keyHeader = "Instance-Name", "Instance-Address", "Instance-Key"

// The owner's refusals that are the request's answer.
var loanErrors = map[int]error{http.StatusTooManyRequests: pool.ErrFull, http.StatusServiceUnavailable: pool.ErrFailed}

// shunned is how long a gateway that did not answer is passed over, unless the controller drops it first.
const shunned = 3 * time.Second

var liveness = http.HTTP2Config{SendPingTimeout: time.Second, PingTimeout: 2 * time.Second, MaxConcurrentStreams: pool.MaxQueue}

// peers lends the slots of the revisions that this gateway owns, and borrows those of the others.
type peers struct {
	self      string
	port      int
	identity  *tls.Config
	state     *state
	transport *http.Transport

	mu   sync.Mutex
	down map[string]time.Time // until when; expired entries go at each new one
}

func newPeers(self string, port int, identity *tls.Config, state *state) *peers {
	protocols := new(http.Protocols)
	protocols.SetHTTP2(true)
	return &peers{self: self, port: port, identity: identity, state: state, down: map[string]time.Time{}, transport: &http.Transport{
		Protocols: protocols, HTTP2: &liveness, TLSClientConfig: identity.Clone(), IdleConnTimeout: time.Minute,
		DialContext: (&net.Dialer{Timeout: time.Second}).DialContext, TLSHandshakeTimeout: 2 * time.Second,
	}}
}

func (p *peers) close() { p.transport.CloseIdleConnections() }

// owner is the gateway with the highest hash, so one that comes or goes moves only its own share.
func (p *peers) owner(revision pool.Key) string {
	gateways := p.state.gateways()
	p.mu.Lock()
	defer p.mu.Unlock()
	owner, highest := p.self, uint64(0)
	for _, address := range gateways {
		sum := sha256.Sum256([]byte(address + "/" + revision.Namespace + "/" + revision.Name))
		if score := binary.BigEndian.Uint64(sum[:]); score >= highest && time.Now().After(p.down[address]) {
			owner, highest = address, score
		}
	}
	return owner
}

func (p *peers) shun(address string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	maps.DeleteFunc(p.down, func(_ string, until time.Time) bool { return time.Now().After(until) })
	p.down[address] = time.Now().Add(shunned)
}

var errUnknownRevision = errors.New("the owner does not have the revision")

// Borrow implements pool.Lender.
func (p *peers) Borrow(ctx context.Context, revision pool.Key) (*pool.Loan, error) {
	for {
		owner := p.owner(revision)
		if owner == p.self {
			return nil, nil
		}
		switch loan, err := p.ask(ctx, owner, revision); {
		case err == nil, errors.Is(err, pool.ErrFull), errors.Is(err, pool.ErrFailed):
			return loan, err
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case errors.Is(err, errUnknownRevision): // one of the two is behind, and the sidecar keeps the limit
			return nil, nil
		}
		p.shun(owner)
	}
}

func (p *peers) ask(ctx context.Context, owner string, revision pool.Key) (*pool.Loan, error) {
	// The slot outlasts a client that has left, for as long as the program works on its request.
	stream, cancel := context.WithCancel(context.WithoutCancel(ctx))
	body, feed := io.Pipe()
	abandon := func() {
		cancel()
		_ = feed.Close()
	}
	defer context.AfterFunc(ctx, abandon)()
	target := url.URL{Scheme: "https", Host: net.JoinHostPort(owner, strconv.Itoa(p.port)), Path: "/slots/" + revision.Namespace + "/" + revision.Name}
	request := &http.Request{Method: http.MethodPost, URL: &target, Header: http.Header{}, Body: body, ContentLength: -1}
	response, err := p.transport.RoundTrip(request.WithContext(stream))
	if err != nil {
		abandon()
		return nil, err
	}
	end := func() {
		abandon()
		_ = response.Body.Close()
	}
	if response.StatusCode != http.StatusOK {
		if end(); loanErrors[response.StatusCode] != nil {
			return nil, loanErrors[response.StatusCode]
		}
		return nil, errUnknownRevision
	}
	said := response.Header.Get
	return &pool.Loan{
		Instance: backend.Endpoint{Name: said(nameHeader), Address: said(addressHeader), Key: said(keyHeader)},
		Return: func(cause error) {
			go func() { // ends with the stream, which the pings bound
				defer end()
				if refusal := upstream.NotReady; cause != nil {
					errors.As(cause, &refusal)
					_, _ = io.WriteString(feed, string(refusal))
				}
				_ = feed.Close()
				_, _ = io.Copy(io.Discard, response.Body)
			}()
		},
	}, nil
}

func (p *peers) server() *http.Server {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /slots/{namespace}/{name}", p.lend)
	server := gateway.NewLinkServer(mux)
	server.HTTP2, server.TLSConfig = &liveness, p.identity.Clone()
	server.TLSConfig.NextProtos = []string{"h2"}
	return server
}

// lend serves from this gateway's queue even if it does not take itself for the owner, so no request goes in circles.
func (p *peers) lend(w http.ResponseWriter, r *http.Request) {
	var slot pool.Slot
	err := pool.ErrClosed
	if revision := p.state.pools.Get(pool.Key{Namespace: r.PathValue("namespace"), Name: r.PathValue("name")}); revision != nil {
		slot, err = revision.AcquireOwn(r.Context(), 0)
	}
	if err != nil {
		status := http.StatusNotFound
		for code, refusal := range loanErrors {
			if errors.Is(err, refusal) {
				status = code
			}
		}
		w.WriteHeader(status)
		return
	}
	defer slot.Release()
	instance := slot.Instance()
	maps.Copy(w.Header(), http.Header{nameHeader: {instance.Name}, addressHeader: {instance.Address}, keyHeader: {instance.Key}})
	_ = http.NewResponseController(w).Flush()
	if refusal, _ := io.ReadAll(io.LimitReader(r.Body, 64)); len(refusal) > 0 {
		slot.Refused(upstream.Refusal(refusal))
	}
}
