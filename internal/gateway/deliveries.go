package gateway

import (
	"net/http"
	"strings"
	"time"

	"rouse.dev/rouse/internal/access"
)

// The headers between the delivery engine and a gateway. No program sees or sends them.
const (
	routeHeader, timeoutHeader = "Rouse-Route", "Rouse-Timeout"
	unseenHeader               = "Rouse-Unseen"
	// senderHeader has a trigger as NAMESPACE/KIND/NAME, or acceptedCall.
	senderHeader, acceptedCall = "Rouse-Sender", "accepted"
)

// A delivery is a request of the engine's.
type delivery struct {
	route   string
	timeout time.Duration
	// accepted says that it is a stored call, which passed the policies when it came and has its identity from then.
	accepted bool
}

// AddressDelivery says which cluster-local host a request is for, whatever its Host. A timeout of 0 is none.
func AddressDelivery(header http.Header, route string, timeout time.Duration) {
	header[routeHeader] = []string{route}
	if delete(header, timeoutHeader); timeout > 0 {
		header[timeoutHeader] = []string{timeout.String()}
	}
}

// SignDelivery says which trigger a delivery is of, unless it is a call that a gateway has accepted and stored.
func SignDelivery(header http.Header, trigger access.Caller, accepted bool) {
	if header[senderHeader] = []string{trigger.String()}; accepted {
		header[senderHeader] = []string{acceptedCall}
	}
}

// Unseen reports whether an answer to a delivery is the gateway's own, with no program having seen the request.
func Unseen(header http.Header) bool { return header[unseenHeader] != nil }

// Deliveries returns the handler for the engine, which only that may reach: it believes forwarded headers.
// A delivery's timeouts begin when it has a slot.
func (g *Gateway) Deliveries() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		d := &delivery{route: r.Header.Get(routeHeader)}
		if timeout := r.Header.Get(timeoutHeader); timeout != "" {
			d.timeout, _ = time.ParseDuration(timeout)
		}
		var caller access.Caller
		if sender := r.Header.Get(senderHeader); sender == acceptedCall {
			d.accepted = true
		} else {
			caller.Namespace, caller.Name, _ = strings.Cut(sender, "/")
		}
		delete(r.Header, senderHeader)
		delete(r.Header, routeHeader)
		delete(r.Header, timeoutHeader)
		bound := g.inside(noNamespace, caller)
		bound.delivery = d
		bound.ServeHTTP(w, r)
	})
}

// unseen may be called on nil.
func (d *delivery) unseen(w http.ResponseWriter) {
	if d != nil {
		w.Header()[unseenHeader] = []string{"true"}
	}
}
