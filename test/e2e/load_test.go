//go:build linux

package e2e

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"sync"
)

// A load is clients that send one request after another. They POST, which net/http never repeats.
type load struct {
	u       *user
	stop    context.CancelFunc
	clients sync.WaitGroup

	mu      sync.Mutex
	answers map[string]int // by body
	failure error
}

func (u *user) startLoad(clients int, url string) *load {
	running, stop := context.WithCancel(u.t.Context())
	l := &load{u: u, stop: stop, answers: map[string]int{}}
	transport := u.transport()
	for range clients {
		l.clients.Go(func() {
			for running.Err() == nil {
				l.record(post(transport, url))
			}
		})
	}
	u.t.Cleanup(func() {
		l.clients.Wait()
		transport.CloseIdleConnections()
	})
	return l
}

func post(via http.RoundTripper, url string) (string, error) {
	request, err := http.NewRequest(http.MethodPost, url, strings.NewReader("payload"))
	if err != nil {
		return "", err
	}
	request.GetBody = nil
	status, body, err := send(via, request)
	if err == nil && status != http.StatusOK {
		err = fmt.Errorf("%d %s", status, body)
	}
	return body, err
}

func (l *load) record(body string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err == nil {
		l.answers[body]++
	} else if l.failure == nil {
		l.failure = err
	}
}

// await waits until an answer has come at least n times.
func (l *load) await(body string, n int) {
	l.u.t.Helper()
	l.u.until(fmt.Sprintf("%d answers %q", n, body), func() bool {
		l.mu.Lock()
		defer l.mu.Unlock()
		return l.answers[body] >= n || l.failure != nil
	})
}

func (l *load) total() (answers int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, n := range l.answers {
		answers += n
	}
	return answers
}

// finish fails the test if any request has failed, and returns how often each answer came.
func (l *load) finish() map[string]int {
	l.u.t.Helper()
	l.stop()
	l.clients.Wait()
	total := l.total()
	if l.failure != nil {
		l.u.t.Fatalf("a request failed, beside %d that did not: %v", total, l.failure)
	}
	l.u.t.Logf("%d requests, no failure", total)
	return l.answers
}
