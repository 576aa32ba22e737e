package gateway

import (
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
)

const (
	grpcDeadlineExceeded = "4"
	grpcUnavailable      = "14"
)

var buffers = sync.Pool{New: func() any { return new([32 << 10]byte) }}

// relay sends the program's response on to the client as it comes.
func (x *exchange) relay(res *http.Response) {
	x.clock.progress(0, true)
	x.clock.stream.Store(true)
	header := x.w.Header()
	for name, values := range res.Header {
		header[name] = append(values, header[name]...)
	}
	if _, ok := header["Content-Type"]; !ok {
		header["Content-Type"] = nil // or net/http guesses one
	}
	if dropOwn(res.Trailer); len(res.Trailer) > 0 {
		delete(header, "Content-Length") // HTTP/2 may have both; HTTP/1.1 would drop the trailers
		header["Trailer"] = []string{strings.Join(slices.Sorted(maps.Keys(res.Trailer)), ", ")}
	}
	x.w.WriteHeader(res.StatusCode)

	if err := x.copyBody(res); err != nil {
		x.cutShort(res)
		return
	}
	if dropOwn(res.Trailer); len(res.Trailer) > 0 {
		_ = http.NewResponseController(x.w).Flush() // commits HTTP/1.1 to chunks, which trailers need
		for name, values := range res.Trailer {
			delete(header, name)
			header[http.TrailerPrefix+name] = values
		}
	}
}

// copyBody flushes whenever it might have to wait for the program. A short response so goes out in
// one write, and a stream is never held back.
func (x *exchange) copyBody(res *http.Response) error {
	buffer := buffers.Get().(*[32 << 10]byte)
	defer buffers.Put(buffer)
	control := http.NewResponseController(x.w)
	// Buffered bytes of a chunked body may be mere framing.
	source, _ := res.Body.(interface{ Buffered() bool })
	x.clock.onClient.Add(1) // but for each read of the program's body
	defer x.clock.onClient.Add(-1)
	for {
		if source == nil || res.ContentLength < 0 || !source.Buffered() {
			if err := control.Flush(); err != nil {
				return err
			}
		}
		x.clock.onClient.Add(-1)
		n, readErr := res.Body.Read(buffer[:])
		x.clock.onClient.Add(1)
		if n > 0 {
			if _, err := x.w.Write(buffer[:n]); err != nil {
				return err
			}
			x.clock.progress(n, true)
		}
		if readErr == io.EOF {
			return nil
		}
		if readErr != nil {
			return readErr
		}
	}
}

// cutShort ends a response whose status has gone out. gRPC has its trailers for that. After a timeout
// it says so and ends the body cleanly, as Knative does. Otherwise it breaks the connection, so that
// the client cannot take a part for the whole.
func (x *exchange) cutShort(res *http.Response) {
	appendable := x.delivery == nil && res.ContentLength < 0 && res.Header.Get("Content-Encoding") == ""
	switch expired := x.clock.expired(); {
	case appendable && isGRPC(res.Header):
		status, cause := grpcUnavailable, errDropped
		if expired {
			status, cause = grpcDeadlineExceeded, errTimeout
		}
		x.w.Header().Set(http.TrailerPrefix+"Grpc-Status", status)
		x.w.Header().Set(http.TrailerPrefix+"Grpc-Message", cause.Error())
	case appendable && expired:
		_, _ = io.WriteString(x.w, errTimeout.Error())
	default:
		_ = http.NewResponseController(x.w).Flush()
		panic(http.ErrAbortHandler)
	}
}

// isGRPC leaves out gRPC-Web, whose status is in the body.
func isGRPC(header http.Header) bool {
	kind, _, _ := strings.Cut(header.Get("Content-Type"), "+")
	return kind == "application/grpc"
}
