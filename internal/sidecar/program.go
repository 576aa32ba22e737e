package sidecar

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"rouse.dev/rouse/internal/probe"
)

const (
	// explainAfter is how long a start may take before the user is told what it waits for.
	explainAfter = 2 * time.Second
	// A notice that has not arrived is sent again after a pause that doubles between these bounds.
	minRetry, maxRetry = 20 * time.Millisecond, 10 * time.Second
)

// A program is what the sidecar knows of the user's, and tells the controller.
type program struct {
	spec  Spec
	ready atomic.Bool
	news  chan struct{}

	mu      sync.Mutex
	notice  Notice
	recheck context.CancelFunc
}

func newProgram(spec Spec, address string) *program {
	return &program{spec: spec, notice: Notice{Sender: spec.Sender, Address: address}, news: make(chan struct{}, 1), recheck: func() {}}
}

func (p *program) update(change func(*Notice)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	before := p.notice
	change(&p.notice)
	if p.notice != before {
		p.ready.Store(p.notice.Ready)
		p.announce()
	}
}

func (p *program) announce() {
	select {
	case p.news <- struct{}{}:
	default:
	}
}

// lost says that the program has refused a connection. Probing begins anew, as for a start.
func (p *program) lost() {
	p.update(func(n *Notice) {
		if n.Ready {
			n.Ready = false
			p.recheck()
		}
	})
}

func (p *program) target() *probe.Target {
	return &probe.Target{Probes: p.spec.Probes, Port: p.spec.Port, Dial: func(ctx context.Context, port uint16) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "tcp", loopback(port))
	}}
}

func (p *program) watch(ctx context.Context) {
	target := p.target()
	// The first notice gives the Pod's address, by which the gateways know the program's own calls.
	introduce := sync.OnceFunc(p.announce)
	for ctx.Err() == nil {
		round, cancel := context.WithCancel(ctx)
		p.update(func(*Notice) { p.recheck = cancel })
		explainAt := time.Now().Add(explainAfter)
		// A startup probe that has run out is the kubelet's to act on.
		_ = target.Watch(round, func(cause error) {
			p.update(func(n *Notice) {
				n.Ready = cause == nil && round.Err() == nil
				switch {
				case cause == nil:
					n.Cause, explainAt = "", time.Time{}
				case time.Now().After(explainAt):
					n.Cause, explainAt = p.explain(cause), time.Now().Add(5*explainAfter)
				}
			})
			introduce()
		})
		cancel()
	}
}

func (p *program) explain(cause error) string {
	if errors.Is(cause, probe.ErrNotListening) {
		others := slices.DeleteFunc(probe.Listening("/proc/self/net"), func(port uint16) bool {
			return !p.spec.Alone || port == Port || port == TLSPort || port == AdminPort || port == p.spec.Port
		})
		return "The program " + probe.NotListening(p.spec.Port, others) + "."
	}
	return fmt.Sprintf("The program runs, but %v: check the probe and the logs.", cause)
}

// notify sends the latest notice after each change, one at a time, so that they arrive in order.
func (p *program) notify(ctx context.Context) {
	client := &http.Client{Timeout: 3 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}
	var retry <-chan time.Time
	for pause := minRetry; ; {
		select {
		case <-p.news:
		case <-retry:
		case <-ctx.Done():
			return
		}
		if p.send(ctx, client) {
			retry, pause = nil, minRetry
		} else {
			retry, pause = time.After(pause), min(2*pause, maxRetry)
		}
	}
}

// send reports false if another try may help.
func (p *program) send(ctx context.Context, client *http.Client) bool {
	p.mu.Lock()
	body, _ := json.Marshal(p.notice) // it has only strings and flags
	p.mu.Unlock()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, p.spec.Notify, bytes.NewReader(body))
	if err != nil {
		return true
	}
	response, err := client.Do(request)
	if err != nil {
		return false
	}
	_ = response.Body.Close()
	return response.StatusCode < http.StatusInternalServerError
}
