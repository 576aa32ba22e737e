package gateway

import (
	"net/http"
	"slices"
	"strings"
)

// callsPath, with a call's ID after it, is where its state is found.
const callsPath = "/.rouse/calls/"

// largestStored is about the most that an Intake holds of a request or of a result.
const largestStored = 1 << 20

// An Intake stores requests for later delivery, and answers them.
type Intake interface {
	// Publish takes a request to a Broker.
	Publish(w http.ResponseWriter, r *http.Request, queue string)
	// Defer takes a call as its program is to get it, but for the path. Its Location begins with location.
	Defer(w http.ResponseWriter, r *http.Request, to Async, path, location string)
	// Report answers with the state of a call.
	Report(w http.ResponseWriter, r *http.Request, queue, id string)
}

// Async says where a host's asynchronous calls wait, and the cluster-local host that they then go to.
type Async struct{ Queue, Route string }

// StoreIn must come before the first request, and before Internal.
func (g *Gateway) StoreIn(intake Intake) { g.intake = intake }

// stored answers a request that no program is to get now. The host may be nil.
func (g *Gateway) stored(w http.ResponseWriter, r *http.Request, host *Host, rest string) bool {
	switch {
	case host == nil || g.intake == nil:
		return false
	case host.Broker != "":
		g.withShare(w, r, host.Broker, r.ContentLength, func() { g.intake.Publish(w, r, host.Broker) })
		return true
	case host.Async == nil || g.delivery != nil:
		return false
	}
	if id, found := strings.CutPrefix(rest, callsPath); found {
		g.withShare(w, r, host.Async.Queue, -1, func() { g.intake.Report(w, r, host.Async.Queue, id) })
		return true
	}
	preferences := listed(r.Header["Prefer"])
	others := slices.DeleteFunc(slices.Clone(preferences), func(p string) bool {
		name, _, _ := strings.Cut(p, ";")
		return strings.EqualFold(strings.TrimSpace(name), "respond-async")
	})
	if len(others) == len(preferences) || tunnelOf(r.Header) != "" {
		return false
	}
	if r.Header.Del("Prefer"); len(others) > 0 {
		r.Header.Set("Prefer", strings.Join(others, ", "))
	}
	dropHopByHop(r.Header)
	delete(r.Header, "Expect")
	g.setForwarded(r)
	g.withShare(w, r, host.Async.Queue, r.ContentLength, func() {
		g.intake.Defer(w, r, *host.Async, pathAndQuery(r), g.rule.mount()+callsPath)
	})
	return true
}

// withShare holds a queue to the shares of a revision, for a request that has a body of some length, or -1, in memory.
func (g *Gateway) withShare(w http.ResponseWriter, r *http.Request, queue string, length int64, serve func()) {
	if length < 0 || length > largestStored {
		length = largestStored
	}
	leave, err := g.pools.EnterQueue(queue, length+headerWeight(r))
	if err != nil {
		g.delivery.unseen(w)
		w.Header().Set("Retry-After", "1")
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	defer leave()
	serve()
}
