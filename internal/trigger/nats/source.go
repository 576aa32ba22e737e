package nats

import (
	"context"
	"sync"

	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/event"
)

// A source reads one subject for one function.
type source struct {
	server         server
	subject, group string
	// queue names the one for plain messages, and origin is the events' source attribute.
	queue, origin string
}

func (s source) record(id, subject string, data []byte) *event.Record {
	return &event.Record{
		Namespace: "natstriggers.kubeless.io", Type: "dev.rouse.nats.message", Source: s.origin,
		ID: id, Data: data, Extensions: map[string]string{"topic": subject},
	}
}

// Run keeps receiving and delivering apart, so that either goes on while the other fails.
func (s source) Run(ctx context.Context, sink *delivery.Sink) error {
	all := &tally{sink: sink, silent: map[string]bool{}, lags: map[string]int64{}}
	queue := sink.Store().Queue(s.queue)
	receiving, delivering := all.awaited("the server"), all.awaited("the queue")
	var running sync.WaitGroup
	running.Go(func() {
		persist(ctx, delivering, func() error {
			return queue.Read(ctx, delivering, sink.Concurrency(), sink.Deliver)
		})
	})
	persist(ctx, receiving, func() error { return s.listen(ctx, receiving) })
	running.Wait()
	return ctx.Err()
}

func persist(ctx context.Context, p part, run func() error) {
	for failures := 0; ctx.Err() == nil; failures++ {
		if err := run(); ctx.Err() == nil {
			p.Failing(err)
			delivery.Sleep(ctx, backoff(failures))
		}
	}
}

// A tally makes one status of those of a source's parts.
type tally struct {
	sink *delivery.Sink

	mu sync.Mutex
	// silent has the parts that have failed, or are yet to begin.
	silent map[string]bool
	lags   map[string]int64
}

// A part is a backlog.Progress.
type part struct {
	*tally
	name string
}

func (t *tally) awaited(name string) part {
	t.silent[name] = true
	return part{t, name}
}

func (p part) Failing(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.silent[p.name] = true
	p.sink.Failing(err)
}

func (p part) Reading() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if delete(p.silent, p.name); len(p.silent) == 0 {
		p.sink.Reading()
	}
}

func (p part) SetLag(lag int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lags[p.name] = lag; lag == 0 {
		delete(p.lags, p.name)
	}
	var sum int64
	for _, one := range p.lags {
		sum += one
	}
	p.sink.SetLag(sum)
}
