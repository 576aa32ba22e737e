package pool

import (
	"slices"
	"time"
)

var methods = []string{"GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", "OPTIONS"}

// Calls counts those of one method.
type Calls struct {
	Total, Failures int64
	Time            time.Duration
}

func (c Calls) plus(other Calls) Calls {
	return Calls{c.Total + other.Total, c.Failures + other.Failures, c.Time + other.Time}
}

// Count notes a call that has ended. The pool counts, as an instance's own figures would go with it.
func (p *Pool) Count(method string, took time.Duration, failed bool) {
	if !slices.Contains(methods, method) {
		method = "OTHER"
	}
	call := Calls{Total: 1, Time: took}
	if failed {
		call.Failures = 1
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.addCalls(method, call)
}

func (p *Pool) addCalls(method string, call Calls) {
	if p.calls == nil {
		p.calls = map[string]Calls{}
	}
	p.calls[method] = p.calls[method].plus(call)
}

// Calls sums up a function's revisions, by method.
func (s *Set) Calls(namespace, function string) map[string]Calls {
	sums := map[string]Calls{}
	for key, p := range s.All() {
		if key.Namespace != namespace || p.Config().Function != function {
			continue
		}
		p.mu.Lock()
		for method, calls := range p.calls {
			sums[method] = sums[method].plus(calls)
		}
		p.mu.Unlock()
	}
	return sums
}
