package delivery

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"net"
	"net/http"
	"reflect"
	"slices"
	"sync"
	"time"

	"rouse.dev/rouse/internal/backlog"
)

// A source that has failed is run again after a pause that doubles between these.
const firstPause, longestPause = 100 * time.Millisecond, 10 * time.Second

var errEnded = errors.New("the source has ended")

// Options connect an engine to the rest of the platform.
type Options struct {
	// Gateway reaches a gateway's handler for deliveries.
	Gateway http.RoundTripper
	// Serves reports whether a URL's host is for the gateway.
	Serves func(host string) bool
	// Outside dials all other hosts. It is egress.Dialer if nil.
	Outside *net.Dialer
	Store   *backlog.Store
	// Changed says that an owner's Status may differ. Unless it is urgent, it comes once until Status is called.
	Changed func(owner Owner, urgent bool)
}

// An Engine runs feeds.
type Engine struct {
	options Options
	outside *outside
	// calls ends only when a stop has run out of patience.
	calls    context.Context
	endCalls context.CancelFunc
	running  sync.WaitGroup

	mu       sync.Mutex
	feeds    map[Owner]map[string]*Sink
	ending   map[feedKey]*Sink // removed, with calls under way
	counters map[Owner]*counters
	stopped  bool
}

type feedKey struct {
	Owner
	name string
}

// New returns an engine with no feeds.
func New(options Options) *Engine {
	e := &Engine{options: options, outside: newOutside(options.Outside), feeds: map[Owner]map[string]*Sink{}, ending: map[feedKey]*Sink{}, counters: map[Owner]*counters{}}
	e.calls, e.endCalls = context.WithCancel(context.Background())
	return e
}

// Set replaces an owner's feeds, and does not wait. A new target or policy applies from the next call.
// A new source starts when the calls of the one before it have ended, so order is kept.
func (e *Engine) Set(owner Owner, feeds []Feed) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.stopped {
		return
	}
	if e.counters[owner] == nil {
		e.counters[owner] = new(counters)
	}
	before, after := e.feeds[owner], make(map[string]*Sink, len(feeds))
	for _, feed := range feeds {
		if sink := before[feed.Name]; sink != nil && sink.Concurrency() == feed.Policy.Concurrency && reflect.DeepEqual(sink.feed.Load().Source, feed.Source) {
			sink.feed.Store(&feed)
			after[feed.Name] = sink
			delete(before, feed.Name)
		}
	}
	for name, sink := range before {
		sink.stop()
		e.ending[feedKey{owner, name}] = sink
	}
	for _, feed := range feeds {
		if after[feed.Name] == nil {
			after[feed.Name] = e.startLocked(feedKey{owner, feed.Name}, feed)
		}
	}
	if e.feeds[owner] = after; len(after) == 0 {
		delete(e.feeds, owner)
		delete(e.counters, owner)
	}
}

func (e *Engine) startLocked(key feedKey, feed Feed) *Sink {
	ctx, stop := context.WithCancel(context.Background())
	sink := &Sink{engine: e, owner: key.Owner, counters: e.counters[key.Owner], stop: stop, ended: make(chan struct{}), slots: make(chan struct{}, feed.Policy.Concurrency)}
	sink.feed.Store(&feed)
	earlier := e.ending[key]
	e.running.Go(func() {
		defer close(sink.ended)
		if earlier != nil {
			<-earlier.ended
		}
		for pause := firstPause; ctx.Err() == nil; pause = min(2*pause, longestPause) {
			began := time.Now()
			err := feed.Source.Run(ctx, sink)
			if ctx.Err() != nil {
				break
			}
			if sink.Failing(cmp.Or(err, errEnded)); time.Since(began) > longestPause {
				pause = firstPause
			}
			Sleep(ctx, pause)
		}
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.ending[key] == sink {
			delete(e.ending, key)
		}
	})
	return sink
}

// Status sums up an owner's feeds. One that has none is Reading.
func (e *Engine) Status(owner Owner) Status {
	e.mu.Lock()
	defer e.mu.Unlock()
	sum, feeds := Status{Reading: true}, e.feeds[owner]
	for _, name := range slices.Sorted(maps.Keys(feeds)) {
		one := feeds[name].look()
		sum.Reading, sum.Lag = sum.Reading && one.Reading, sum.Lag+one.Lag
		if sum.Failure == nil {
			sum.Failure = one.Failure
		}
		if one.LastErrorTime.After(sum.LastErrorTime) {
			sum.LastError, sum.LastErrorTime = one.LastError, one.LastErrorTime
		}
	}
	return sum
}

// Stop ends the sources, and lets the calls that are under way finish until grace ends. One that is
// cut off is made again by the next engine.
func (e *Engine) Stop(grace context.Context) {
	e.mu.Lock()
	e.stopped = true
	for _, feeds := range e.feeds {
		for _, sink := range feeds {
			sink.stop()
		}
	}
	e.mu.Unlock()
	defer context.AfterFunc(grace, e.endCalls)()
	e.running.Wait()
	e.endCalls()
	e.outside.close()
}

// Sleep reports whether the time has passed before ctx ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
