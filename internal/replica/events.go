package replica

import (
	"bytes"
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"reflect"
	"strings"

	"rouse.dev/rouse/internal/backlog"
	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/link"
)

// followStorage has the store connect anew whenever the controller names another storage or key, until ctx ends.
func (r *replica) followStorage(ctx context.Context, store *backlog.Store, known link.Storage) {
	for r.state.await(ctx, func() bool {
		before := known
		known = r.state.cluster.Storage
		return !reflect.DeepEqual(known, before)
	}) {
		store.Redial()
	}
}

// deliveries returns the server of the controller's calls. The engine's come as HTTP/2, and those that
// users make through the API as HTTP/1.1: no header of a user's can so turn one into the other.
func (r *replica) deliveries() *http.Server {
	handler := r.gateway.Deliveries()
	server := gateway.NewLinkServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		req.TLS = nil // which is the link's, and says nothing of the call
		if req.ProtoMajor == 1 {
			r.relay(w, req)
			return
		}
		// A body that waited unread for a slot would use up the window of the connection, which all triggers share.
		body, err := io.ReadAll(req.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		if req.Body, req.ContentLength = http.NoBody, int64(len(body)); len(body) > 0 {
			req.Body = io.NopCloser(bytes.NewReader(body))
		}
		handler.ServeHTTP(w, req)
	}))
	server.HTTP2, server.MaxHeaderBytes = link.DeliveryStreams(), http.DefaultMaxHeaderBytes
	server.TLSConfig = &tls.Config{NextProtos: []string{"h2"}, GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
		identity, err := r.Identity()
		if err == nil {
			identity = identity.Clone()
			identity.NextProtos = []string{"h2"}
		}
		return identity, err
	}}
	return server
}

// relay serves a call as one from the namespace of its host, in which the API server has found the user to have that right.
func (r *replica) relay(w http.ResponseWriter, req *http.Request) {
	if labels := strings.Split(req.Host, "."); len(labels) > 1 && req.Host == gateway.InternalHost(labels[0], labels[1]) {
		r.gateway.Internal().Handler(labels[1], "").ServeHTTP(w, req)
	} else {
		http.NotFound(w, req)
	}
}
