package delivery

import (
	"bytes"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"runtime/debug"

	"rouse.dev/rouse/internal/event"
)

// Direct reaches a gateway of this process with no connection. Of an answer's body it keeps one byte more
// than the engine does.
type Direct struct{ Handler http.Handler }

// RoundTrip returns when the whole answer is there, or the request's context ends. The gateway may then
// go on holding the instance's slot, and its goroutine ends with the instance at the latest.
func (d Direct) RoundTrip(request *http.Request) (*http.Response, error) {
	answered := make(chan *http.Response, 1)
	go func() { answered <- d.serve(request) }()
	select {
	case response := <-answered:
		if response == nil {
			return nil, io.ErrUnexpectedEOF
		}
		return response, nil
	case <-request.Context().Done():
		return nil, request.Context().Err()
	}
}

// serve returns nil for an answer that has broken off.
func (d Direct) serve(request *http.Request) *http.Response {
	defer func() {
		if cause := recover(); cause != nil && cause != http.ErrAbortHandler { //nolint:errorlint // it is panicked with as it is
			slog.Error("the gateway has panicked", "cause", cause, "stack", string(debug.Stack())) // as a server would
		}
	}()
	w := &recorder{header: http.Header{}}
	d.Handler.ServeHTTP(w, request)
	w.WriteHeader(http.StatusOK)
	maps.DeleteFunc(w.header, func(_ string, values []string) bool { return len(values) == 0 }) // which a server leaves out
	return &http.Response{StatusCode: w.status, Header: w.header, Body: io.NopCloser(&w.body)}
}

type recorder struct {
	status int
	header http.Header
	body   bytes.Buffer
}

func (r *recorder) Header() http.Header { return r.header }
func (r *recorder) Flush()              {}

func (r *recorder) WriteHeader(status int) {
	if r.status < http.StatusOK {
		r.status = status
	}
}

func (r *recorder) Write(p []byte) (int, error) {
	r.WriteHeader(http.StatusOK)
	r.body.Write(p[:min(len(p), event.MaxSize+1-r.body.Len())])
	return len(p), nil
}
