package delivery

import (
	"bytes"
	"io"
	"log/slog"
	"net/http"
	"runtime/debug"

	"rouse.dev/rouse/internal/event"
)

// Direct reaches a gateway of this process with no connection. Of an answer's body it keeps one byte more
// than the engine does.
type Direct struct{ Handler http.Handler }

// RoundTrip returns when the whole answer is there.
func (d Direct) RoundTrip(request *http.Request) (response *http.Response, err error) {
	defer func() {
		if cause := recover(); cause == http.ErrAbortHandler { //nolint:errorlint // it is panicked with as it is
			response, err = nil, io.ErrUnexpectedEOF
		} else if cause != nil {
			slog.Error("the gateway has panicked", "cause", cause, "stack", string(debug.Stack())) // as a server would
			response, err = nil, io.ErrUnexpectedEOF
		}
	}()
	w := &recorder{header: http.Header{}}
	d.Handler.ServeHTTP(w, request)
	w.WriteHeader(http.StatusOK)
	return &http.Response{StatusCode: w.status, Header: w.header, Body: io.NopCloser(&w.body)}, nil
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
