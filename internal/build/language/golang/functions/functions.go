// Package functions has a handler's parameters. Handlers import it as
// github.com/kubeless/kubeless/pkg/functions.
package functions

import (
	"context"
	"net/http"
)

// An Event is one call. The fields after Data come from the request's event-* headers.
type Event struct {
	// Data is the request's body.
	Data           string
	EventID        string
	EventType      string
	EventTime      string
	EventNamespace string
	Extensions     Extension
}

// Extension is the HTTP exchange behind an event.
type Extension struct {
	Request *http.Request
	// Response takes a status and headers. The handler's result follows what was written to it.
	Response http.ResponseWriter
	// Context ends at the function's timeout, or when the caller leaves.
	Context context.Context
}

// Context describes the function.
type Context struct {
	FunctionName string
	// Timeout is in seconds.
	Timeout     string
	Runtime     string
	MemoryLimit string
}
