package upstream

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
)

var errBodyTaken = errors.New("the request's body has been read")

// A sharedBody lends a request's body to the tries of the HTTP/2 transport. While that transport
// reads a body it sees neither its context's end nor the program's, and a client's body cannot be
// interrupted without harm to the response. So it reads from a pipe, which can.
type sharedBody struct {
	source io.Reader
	taken  atomic.Bool
}

// open returns a body that ends with ctx, and leaves the source alone until it is read.
func (b *sharedBody) open(ctx context.Context) io.ReadCloser {
	r, w := io.Pipe()
	context.AfterFunc(ctx, func() { w.CloseWithError(ctx.Err()) })
	return &pipedBody{shared: b, r: r, w: w}
}

func (b *sharedBody) reopen(ctx context.Context) (io.ReadCloser, error) {
	if b.taken.Load() {
		return nil, errBodyTaken
	}
	return b.open(ctx), nil
}

type pipedBody struct {
	shared *sharedBody
	r      *io.PipeReader
	w      *io.PipeWriter
	start  sync.Once
}

func (p *pipedBody) Read(buffer []byte) (int, error) {
	p.start.Do(func() {
		if p.shared.taken.Swap(true) {
			p.w.CloseWithError(errBodyTaken)
			return
		}
		// The goroutine ends with the source, which the caller of Do owns.
		go func() {
			_, err := copyBody(p.w, p.shared.source)
			p.w.CloseWithError(err)
		}()
	})
	return p.r.Read(buffer)
}

func (p *pipedBody) Close() error {
	p.start.Do(func() {})
	return p.r.Close()
}
