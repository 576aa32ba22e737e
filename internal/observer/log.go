package observer

import (
	"bytes"
	"encoding/json"
	"io"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/gateway"
)

// At most queuedLines wait for the writer, which gathers up to batchBytes of them for one write.
const queuedLines, batchBytes = 8192, 64 << 10

// A line is one request in the log. Programs read these: add fields, and change none.
type line struct {
	Time         time.Time     `json:"time"`
	Namespace    string        `json:"namespace,omitempty"`
	Service      string        `json:"service,omitempty"`
	Revision     string        `json:"revision,omitempty"`
	Method       string        `json:"method"`
	Host         string        `json:"host"`
	Path         string        `json:"path"`
	Protocol     string        `json:"protocol"`
	Status       int           `json:"status"`
	Bytes        int64         `json:"bytes"`
	Seconds      float64       `json:"seconds"`
	QueueSeconds float64       `json:"queueSeconds,omitempty"`
	Wake         backend.Depth `json:"wake,omitempty"`
	WakeSeconds  float64       `json:"wakeSeconds,omitempty"`
	Client       string        `json:"client"`
	UserAgent    string        `json:"userAgent,omitempty"`
	TraceID      string        `json:"traceId,omitempty"`
}

func (l *line) complete(o gateway.Outcome) {
	l.Namespace, l.Service, l.Revision = o.Revision.Namespace, o.Service, o.Revision.Name
	l.Status, l.Bytes, l.Client, l.Wake = o.Status, o.Bytes, o.Client, o.Depth
	l.Seconds, l.QueueSeconds, l.WakeSeconds = time.Since(l.Time).Seconds(), o.Queued.Seconds(), o.Wake.Seconds()
}

type requestLog struct {
	lines      chan *line
	stop, done chan struct{}
	dropped    atomic.Uint64
}

func startLog(to io.Writer) *requestLog {
	l := &requestLog{lines: make(chan *line, queuedLines), stop: make(chan struct{}), done: make(chan struct{})}
	go l.write(to)
	return l
}

func (l *requestLog) add(next *line) {
	select {
	case l.lines <- next:
	default:
		l.dropped.Add(1)
	}
}

func (l *requestLog) write(to io.Writer) {
	defer close(l.done)
	var batch bytes.Buffer
	encoder, complain := json.NewEncoder(&batch), rate.Sometimes{Interval: time.Hour}
	encoder.SetEscapeHTML(false)
	for gathered := uint64(1); ; gathered++ {
		next := l.next()
		if next == nil {
			return
		}
		next.Time = next.Time.UTC()
		if _ = encoder.Encode(next); batch.Len() < batchBytes && len(l.lines) > 0 {
			continue
		}
		if _, err := to.Write(batch.Bytes()); err != nil {
			l.dropped.Add(gathered)
			complain.Do(func() { slog.Warn("dropping lines of the request log", "error", err) })
		}
		batch.Reset()
		gathered = 0
	}
}

// next returns nil once the log is closed and nothing waits.
func (l *requestLog) next() *line {
	select {
	case next := <-l.lines:
		return next
	case <-l.stop:
	}
	if len(l.lines) == 0 {
		return nil
	}
	return <-l.lines
}

// close does not wait long for a writer that is stuck, as on a pipe that nobody reads.
func (l *requestLog) close() {
	close(l.stop)
	select {
	case <-l.done:
	case <-time.After(lastExport):
	}
}
