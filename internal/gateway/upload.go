package gateway

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// What is left of a body when its response is complete is read and dropped within these bounds,
// so that the client can keep its connection. A short response waits for that, to say if it cannot. A
// sidecar reads whatever sockets can hold, as a gateway that has sent all of it will use the connection again.
const (
	leftoverBytes, sidecarLeftover = 256 << 10, 64 << 20
	leftoverTime                   = 250 * time.Millisecond
)

// An upload is a request's body on its way to the program. The program may answer while it still
// flows. Its methods other than Read and Close may be called on nil.
type upload struct {
	w        http.ResponseWriter
	in       *http.Request
	clock    *clock
	leftover int64

	started, ended, failed atomic.Bool

	reading sync.Mutex
	over    bool // the handler is returning, and the body is the server's again
}

func startUpload(w http.ResponseWriter, in *http.Request, c *clock, leftover int64) *upload {
	_ = http.NewResponseController(w).EnableFullDuplex()
	c.stream.Store(c.config.H2C && in.ProtoMajor == 2 && isGRPC(in.Header))
	dropForgedTrailers(in.Trailer) // those that are announced
	return &upload{w: w, in: in, clock: c, leftover: leftover}
}

func (u *upload) Read(p []byte) (int, error) {
	u.reading.Lock()
	defer u.reading.Unlock()
	if u.ended.Load() {
		return 0, io.EOF
	}
	if u.over {
		return 0, http.ErrBodyReadAfterClose
	}
	u.started.Store(true)
	u.clock.uploading.Store(true)
	u.clock.onClient.Add(1)
	n, err := u.in.Body.Read(p)
	u.clock.onClient.Add(-1)
	u.clock.uploading.Store(false)
	if u.clock.progress(n, false); err == io.EOF {
		dropForgedTrailers(u.in.Trailer) // which have come just now
	}
	u.ended.Store(err == io.EOF)
	u.failed.Store(err != nil && err != io.EOF)
	return n, err
}

// Close leaves the body to the next try, or to finish.
func (u *upload) Close() error { return nil }

func (u *upload) begun() bool  { return u != nil && u.started.Load() }
func (u *upload) broken() bool { return u != nil && u.failed.Load() }

// buffered returns the most of the body that the server holds while nobody reads it. That of HTTP/1.1 stays in the socket.
func (u *upload) buffered() int64 {
	switch {
	case u == nil || u.in.ProtoMajor != 2:
		return 0
	case u.in.ContentLength < 0:
		return streamWindow
	}
	return min(u.in.ContentLength, streamWindow)
}

// finish takes the body back before the handler returns. In full duplex, net/http leaves an
// HTTP/1.1 connection in order only if the body was read to its end.
func (u *upload) finish() {
	if u == nil || u.ended.Load() {
		return
	}
	control := http.NewResponseController(u.w)
	if u.in.ProtoMajor == 2 {
		_ = u.in.Body.Close()
	} else {
		_ = control.SetReadDeadline(time.Now().Add(leftoverTime))
	}
	u.reading.Lock()
	defer u.reading.Unlock()
	u.over = true
	if u.in.ProtoMajor == 2 {
		return
	}
	if _, err := io.CopyN(io.Discard, u.in.Body, u.leftover); errors.Is(err, io.EOF) && !u.failed.Load() {
		_ = control.SetReadDeadline(time.Time{})
		return
	}
	// Overrunning a MaxBytesReader is the one way to have the server close the connection gently
	// after a response whose header has gone out.
	own := u.w
	if wrapper, ok := own.(*watched); ok { // which it does not look through
		own = wrapper.ResponseWriter
	}
	_, _ = io.Copy(io.Discard, http.MaxBytesReader(own, io.NopCloser(strings.NewReader("-")), 0))
}
