// Package observer tells of single requests, as a gateway's Watcher: in a log of JSON lines, and in
// OpenTelemetry traces. Both go through bounded queues, and drop what does not fit.
package observer

import (
	"context"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/measure"
	"rouse.dev/rouse/internal/pool"
)

const (
	// longestText bounds each thing that a client can put into a line or a span.
	longestText = 1024
	// lastExport is how long a receiver gets for the last spans.
	lastExport = 3 * time.Second
)

// An Observer tells nothing until it is configured.
type Observer struct {
	log     *requestLog
	logging atomic.Bool
	tracer  atomic.Pointer[tracer] // nil for no traces

	mu      sync.Mutex
	traces  measure.Traces
	closed  bool
	retired sync.WaitGroup // earlier tracers, which send what they still have
}

// New returns an observer that writes whole lines to log. The caller must close it.
func New(log io.Writer) *Observer { return &Observer{log: startLog(log)} }

// Configure applies to the requests that come from now on. It does not block.
func (o *Observer) Configure(exports measure.Exports) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.closed {
		return
	}
	if o.logging.Store(exports.RequestLog); exports.Traces == o.traces {
		return
	}
	o.traces = exports.Traces
	next, err := newTracer(o.traces)
	if err != nil {
		slog.Warn("cannot send traces: check tracing-endpoint in config-observability", "error", err)
	}
	if earlier := o.tracer.Swap(next); earlier != nil {
		o.retired.Go(func() {
			ctx, cancel := context.WithTimeout(context.Background(), lastExport)
			defer cancel()
			_ = earlier.provider.Shutdown(ctx)
		})
	}
}

// Close sends and writes what is queued.
func (o *Observer) Close() {
	o.Configure(measure.Exports{})
	o.mu.Lock()
	o.closed = true
	o.mu.Unlock()
	o.log.close()
	o.retired.Wait()
}

// DroppedLines counts the lines that the log has had no room or no disk for.
func (o *Observer) DroppedLines() uint64 { return o.log.dropped.Load() }

// Watch implements gateway.Watcher.
func (o *Observer) Watch(r *http.Request) gateway.Watch {
	logging, tracer := o.logging.Load(), o.tracer.Load()
	if !logging && tracer == nil {
		return nil
	}
	// The query is left out, since it often holds a token.
	w := &watch{line: line{
		Time: time.Now(), Method: short(r.Method), Host: short(r.Host), Path: short(r.URL.EscapedPath()), Protocol: short(r.Proto), UserAgent: short(r.UserAgent()),
	}}
	if logging {
		w.log = o.log
	}
	if tracer != nil {
		w.trace = tracer.begin(r, &w.line)
	}
	return w
}

// short copies, so that a queue does not keep a long header alive. OTLP refuses a whole batch for one string that is not UTF-8.
func short(text string) string {
	return strings.Clone(strings.ToValidUTF8(text[:min(len(text), longestText)], "\ufffd"))
}

type watch struct {
	line  line
	log   *requestLog   // nil if it is off
	trace *requestTrace // likewise
}

func (w *watch) Sending(header http.Header, start *pool.Start) {
	if w.trace != nil {
		w.trace.sending(header, start)
	}
}

func (w *watch) Ended(outcome gateway.Outcome) {
	if w.line.complete(outcome); w.trace != nil {
		w.trace.end(&w.line)
	}
	if w.log != nil {
		w.log.add(&w.line)
	}
}
