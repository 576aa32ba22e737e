package podbuild

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"sync"
	"time"

	"rouse.dev/rouse/internal/build"
	"rouse.dev/rouse/internal/store"
)

// A build's output is stored whole as it grows, so that every replica can follow it. The blob's first
// line is the Unix time by which it will be written again, or 0 once the build has ended.
const (
	heartbeat = 30 * time.Second
	// lease leaves time for another leader to take over.
	lease = 2 * time.Minute
)

// pace is the pause between two transfers of an output.
func pace(size int) time.Duration { return 150*time.Millisecond + time.Duration(size)*time.Microsecond }

type output struct {
	builds        *Builds
	function      function
	grown, closed chan struct{}
	abandon       context.CancelFunc
	stopped       chan struct{}

	mu   sync.Mutex
	text []byte
}

// NewOutput replaces a function's output, and ctx is that of its build. It must be closed. A store
// that is away is no error: the output is stored once it is back.
func (b *Builds) NewOutput(ctx context.Context, namespace, name string) (io.WriteCloser, error) {
	o := &output{builds: b, function: function{namespace, name}, grown: make(chan struct{}, 1), closed: make(chan struct{}), stopped: make(chan struct{})}
	storing, abandon := context.WithCancel(context.WithoutCancel(ctx))
	o.abandon = abandon
	b.mu.Lock()
	earlier := b.writing[o.function]
	b.writing[o.function] = o
	b.mu.Unlock()
	if earlier != nil {
		earlier.abandon()
		<-earlier.stopped
	}
	if b.quickly(ctx, func(ctx context.Context) error { return o.put(ctx, false) }) != nil {
		o.grown <- struct{}{}
	}
	go func() {
		defer close(o.stopped)
		if o.keepStored(storing); storing.Err() == nil && !handedOver(ctx) {
			_ = store.Retry(storing, glance, func() error { return o.put(storing, true) })
		}
	}()
	return o, nil
}

func (o *output) keepStored(ctx context.Context) {
	for {
		select {
		case <-o.grown:
		case <-time.After(heartbeat):
		case <-o.closed:
			return
		case <-ctx.Done():
			return
		}
		pause := pace(len(o.bytes()))
		if o.put(ctx, false) != nil {
			pause += time.Second
			o.wake()
		}
		select {
		case <-time.After(pause):
		case <-o.closed:
			return
		case <-ctx.Done():
			return
		}
	}
}

func (o *output) put(ctx context.Context, ended bool) error {
	ctx, cancel := context.WithTimeout(ctx, brief)
	defer cancel()
	var next int64
	if !ended {
		next = time.Now().Add(lease).Unix()
	}
	content := append(fmt.Appendln(nil, next), o.bytes()...)
	return o.builds.store.Link(store.Name(o.function.namespace, store.Outputs, o.function.name)).Put(ctx, bytes.NewReader(content))
}

// bytes is safe to read, as the text only grows.
func (o *output) bytes() []byte {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.text
}

func (o *output) wake() {
	select {
	case o.grown <- struct{}{}:
	default:
	}
}

// Write never fails: a build is worth more than its output.
func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if room := build.MaxOutput - len(o.text); room >= 0 {
		if o.text = append(o.text, p[:min(len(p), room)]...); len(p) > room {
			o.text = append(o.text, build.OutputCut...)
		}
		o.wake()
	}
	return len(p), nil
}

// Close ends the output, unless the next leader is to go on with it.
func (o *output) Close() error {
	close(o.closed)
	<-o.stopped
	o.abandon()
	o.builds.mu.Lock()
	defer o.builds.mu.Unlock()
	if o.builds.writing[o.function] == o {
		delete(o.builds.writing, o.function)
	}
	return nil
}

// Follow copies a function's output from its start to the end of its build, and calls flush before
// each wait. The error is fs.ErrNotExist if there is none, and a build.PlaceError if the store is
// away before anything has been written.
func (b *Builds) Follow(ctx context.Context, namespace, name string, w io.Writer, flush func()) error {
	blob := store.Name(namespace, store.Outputs, name)
	if !blob.Valid() {
		return fs.ErrNotExist
	}
	var sent []byte
	for first, patience := true, glance; ; first, patience = false, lease {
		var content []byte
		switch err := store.Retry(ctx, patience, func() (err error) {
			content, err = b.read(ctx, blob, 2*build.MaxOutput)
			return err
		}); {
		case err == nil:
		case !first:
			return fmt.Errorf("the output has broken off: %s", err.Error())
		case errors.Is(err, fs.ErrNotExist):
			return err
		default:
			return build.PlaceError{Err: err}
		}
		header, text, _ := bytes.Cut(content, []byte("\n"))
		if rest, ok := bytes.CutPrefix(text, sent); ok {
			if _, err := w.Write(rest); err != nil {
				return err
			}
			sent = text
		} else if !bytes.HasPrefix(sent, text) { // it is another build's, and not a new leader's copy that has yet to catch up
			return nil
		}
		if next, _ := strconv.ParseInt(string(header), 10, 64); time.Now().Unix() > next {
			return nil
		}
		if flush(); !sleep(ctx, pace(len(text))) {
			return ctx.Err()
		}
	}
}
