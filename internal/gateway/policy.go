package gateway

import (
	"net/http"
	"reflect"
	"slices"

	"rouse.dev/rouse/internal/access"
)

// admit holds a request to its host's policies, unless it has passed the same ones. It comes before
// anything is stored or queued, so a refused request wakes nothing. The host may be nil.
func (g *Gateway) admit(host *Host, r *http.Request, response http.Header) *access.Refusal {
	switch {
	case host == nil, g.delivery != nil && g.delivery.accepted:
		return nil
	case len(host.Policies) == 0:
		access.Forget(r.Header)
		return nil
	case reflect.DeepEqual(host.Policies, g.passed):
		return nil
	}
	return g.gate.Admit(r, response, host.Policies, g.callerFor(host, r))
}

func (g *Gateway) callerFor(host *Host, r *http.Request) access.Caller {
	if g.identify != nil && slices.ContainsFunc(host.Policies, func(p access.Policy) bool { return len(p.Callers) > 0 }) {
		return g.identify(r)
	}
	return g.caller
}

// refuse has the engine wait out a refusal that will pass, and so use no attempt on it.
func (g *Gateway) refuse(w http.ResponseWriter, refusal *access.Refusal) {
	if refusal.Passing() {
		g.delivery.unseen(w)
	}
	g.refusals.count(refusal.Status)
	http.Error(w, refusal.Error(), refusal.Status)
}
