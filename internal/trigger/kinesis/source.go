package kinesis

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"rouse.dev/rouse/internal/backlog"
	"rouse.dev/rouse/internal/delivery"
)

const (
	// saveEvery bounds what a crash repeats.
	saveEvery = 500 * time.Millisecond
	// surveyEvery is for when no shard has ended or failed. An account may describe 20 streams a second.
	surveyEvery  = 30 * time.Second
	longestPause = 10 * time.Second
	// throttledPause is reached after some 10 seconds, twice as long as a large read has a shard throttled.
	throttledPause = 4 * time.Second
	// wholeStream stands for a shard's id in a trouble that is not of one shard.
	wholeStream = ""
)

// A Source reads a stream: each shard in order, and a child only after its parents.
type Source struct {
	// Owner is the UID of the trigger.
	Owner  string
	Stream Stream
	// Shard is empty for all.
	Shard string
	Keys  Keys
}

// A run is one call of Run.
type run struct {
	Source
	client *Client
	sink   *delivery.Sink
	tasks  sync.WaitGroup
	// These are of the one stream that the run reads.
	arn     string
	created time.Time
	// batches bounds how many shards hold records in memory.
	batches chan struct{}
	// resurvey asks for a look at the stream's shards.
	resurvey chan struct{}

	mu       sync.Mutex
	progress progress
	unsaved  bool
	layout   *layout
	lag      int64
	// These are by shard.
	reading  map[string]bool
	troubles map[string]error
}

// Run implements delivery.Source. Once it reads, it gets over failures by itself, so that one shard's do
// not interrupt the deliveries of the others.
func (s Source) Run(ctx context.Context, sink *delivery.Sink) error {
	r := &run{
		Source: s, client: Connect(s.Stream, s.Keys), sink: sink, reading: map[string]bool{}, troubles: map[string]error{},
		batches: make(chan struct{}, max(sink.Concurrency(), delivery.DefaultPolicy.Concurrency)), resurvey: make(chan struct{}, 1),
	}
	defer r.client.Close()
	l, iterators, err := r.begin(ctx)
	if err != nil {
		return r.client.Explain(err)
	}
	ctx, stop := context.WithCancel(ctx)
	save := func() {
		if err := r.save(context.WithoutCancel(ctx)); err != nil {
			sink.Note(err)
		}
	}
	r.tasks.Go(func() {
		for delivery.Sleep(ctx, saveEvery) {
			save()
		}
	})
	r.arrange(ctx, l, iterators)
	err = r.survey(ctx)
	stop()
	r.tasks.Wait()
	save()
	return err
}

// begin stores where each shard starts, and returns iterators for those that start at their newest record.
func (r *run) begin(ctx context.Context) (*layout, map[string]*string, error) {
	if err := r.load(ctx); err != nil {
		return nil, nil, err
	}
	l, err := r.client.layout(ctx)
	if r.progress.Began.IsZero() && (code(err) == notFound || errors.Is(err, errNotActive)) {
		// When the stream comes, it is then read from its start.
		r.progress, r.unsaved = progress{Began: r.client.justNow()}, true
		err = cmp.Or(r.save(ctx), err)
	}
	if err != nil {
		return nil, nil, err
	}
	if r.Shard != "" && !l.has(r.Shard) { // before a mistyped name can cost the checkpoints
		return nil, nil, r.namedShardIsGone(l)
	}
	newest := r.progress.adopt(l, r.Shard, r.client.justNow())
	r.arn, r.created, r.unsaved = l.arn, l.created, true
	if err := r.save(ctx); err != nil {
		return nil, nil, err
	}
	iterators, err := r.client.latest(ctx, newest)
	return l, iterators, err
}

func (s Source) key() string {
	return strings.Join([]string{s.Stream.url(), s.Stream.Region, s.Stream.Name}, " ")
}

func (r *run) load(ctx context.Context) error {
	stored, err := r.sink.Store().Checkpoints(r.Owner).Get(ctx, r.key())
	if err == nil {
		err = json.Unmarshal(stored, &r.progress)
	}
	if err != nil && !errors.Is(err, backlog.ErrNotFound) {
		return fmt.Errorf("cannot read the checkpoints: %w", err)
	}
	return nil
}

// save has one caller at a time.
func (r *run) save(ctx context.Context) error {
	r.mu.Lock()
	if !r.unsaved {
		r.mu.Unlock()
		return nil
	}
	value, err := json.Marshal(r.progress)
	r.unsaved = false
	r.mu.Unlock()
	if err == nil {
		err = r.sink.Store().Checkpoints(r.Owner).Put(ctx, r.key(), value)
	}
	if err == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.unsaved = true
	return fmt.Errorf("cannot store the checkpoints: %w", err)
}

// survey follows the stream's shards until ctx ends or another stream has its name.
func (r *run) survey(ctx context.Context) error {
	for pause, next := busyPoll, surveyEvery; ; {
		select {
		case <-ctx.Done():
		case <-r.resurvey:
		case <-time.After(next):
		}
		if !delivery.Sleep(ctx, pause) {
			return ctx.Err()
		}
		switch l, err := r.client.layout(ctx); {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			pause, next = r.failed(wholeStream, err, pause), 0
		case !l.created.Equal(r.created):
			return errMadeAgain
		default:
			r.arrange(ctx, l, nil)
			pause, next = busyPoll, surveyEvery
		}
	}
}

func (r *run) askForSurvey() {
	select {
	case r.resurvey <- struct{}{}:
	default:
	}
}

// arrange forgets the shards that are gone, and starts to read those whose turn it is.
func (r *run) arrange(ctx context.Context, l *layout, iterators map[string]*string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.layout = l
	positions := r.progress.Shards
	for id, at := range positions {
		if r.reading[id] || r.progress.wants(id) && l.has(id) {
			continue
		}
		if !at.Done && r.progress.wants(id) {
			r.sink.Note(fmt.Errorf("%s passed the stream's retention before it was read to its end", id))
		}
		delete(positions, id)
		r.unsaved = true
	}
	unfinished := func(id string) bool {
		at, known := positions[id]
		return known && !at.Done
	}
	for _, s := range l.shards {
		if !r.progress.wants(s.id) {
			continue
		}
		at := positions[s.id]
		if positions[s.id] = at; !at.Done && !r.reading[s.id] && !slices.ContainsFunc(s.parents, unfinished) {
			r.reading[s.id] = true
			r.tasks.Go(func() { (&reader{run: r, id: s.id, at: at, iterator: iterators[s.id]}).read(ctx) })
		}
	}
	var trouble error
	if r.Shard != "" && !unfinished(r.Shard) {
		trouble = r.namedShardIsGone(l)
	}
	r.reportLocked(wholeStream, trouble)
}

func (s Source) namedShardIsGone(l *layout) error {
	if heirs := l.heirs(s.Shard); len(heirs) > 0 {
		return fmt.Errorf("%s is closed and has no more records: remove spec.shard to go on with the shards that follow it, or name one of %s",
			s.Shard, strings.Join(slices.Sorted(maps.Keys(heirs)), ", "))
	}
	return fmt.Errorf("the stream %s has no open shard %s: correct spec.shard, or remove it to read all", s.Stream.Name, s.Shard)
}

// failed reports the failure of a request that came after the given pause, and returns the next pause.
// Throttling is a trouble only when it lasts.
func (r *run) failed(id string, err error, pause time.Duration) time.Duration {
	if throttled(err) && pause < throttledPause {
		r.sink.Note(r.client.Explain(err))
	} else {
		r.report(id, r.client.Explain(err))
	}
	return min(2*pause, longestPause)
}

// report sets the trouble of a shard or of the whole stream, or ends it with nil.
func (r *run) report(id string, trouble error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if trouble != nil || r.troubles[id] != nil {
		r.reportLocked(id, trouble)
	}
}

func (r *run) reportLocked(id string, trouble error) {
	if trouble != nil {
		r.troubles[id] = trouble
	} else {
		delete(r.troubles, id)
	}
	if len(r.troubles) == 0 {
		r.sink.Reading()
	} else {
		r.sink.Failing(r.troubles[slices.Min(slices.Collect(maps.Keys(r.troubles)))])
	}
}
