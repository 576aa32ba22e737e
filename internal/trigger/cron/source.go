// Package cron has the triggers that run on a schedule: Kubeless's CronJobTrigger and Knative's PingSource.
package cron

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"time"

	"rouse.dev/rouse/internal/backlog"
	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/event"
)

// longestSleep bounds how long it goes unseen that the clock was set, or the machine suspended.
const longestSleep = missedAfter / 3

// A source stores each tick of a schedule in a queue, and delivers from there.
type source struct {
	uid             string
	schedule, zone  string
	overlap, missed string

	// record lacks a tick's id and time. header has the last word, and removes what it has no value for.
	record event.Record
	method string
	header map[string]string
}

func (s source) event(tick time.Time) *event.Event {
	s.record.ID, s.record.Time = s.uid+"-"+strconv.FormatInt(tick.Unix(), 10), tick
	e := s.record.Event()
	e.Method = s.method
	e.Header.Set("Event-Time", tick.UTC().Format("2006-01-02 15:04:05-07:00"))
	for name, value := range s.header {
		if e.Header.Set(name, value); value == "" {
			e.Header.Del(name)
		}
	}
	return e
}

// Run delivers no tick before the checkpoint has passed it. So a tick that a crash has left stored and not
// recorded is still in the queue, and is recognised there however long the platform was down.
func (s source) Run(ctx context.Context, sink *delivery.Sink) error {
	times, err := parse(s.schedule, s.zone, "the time zone")
	if err != nil {
		return err
	}
	t := &ticker{source: s, times: times, sink: sink, queue: sink.Store().Queue(s.uid), checkpoints: sink.Store().Checkpoints(s.uid)}
	if err := t.resume(ctx, time.Now()); err != nil {
		return err
	}
	pause, err := t.advance(ctx, time.Now())
	if err != nil {
		return err
	}

	var reading sync.WaitGroup
	defer reading.Wait()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var advancing sync.RWMutex
	reading.Go(func() {
		fail(t.queue.Read(ctx, sink, sink.Concurrency(), func(ctx context.Context, e *event.Event) error {
			advancing.RLock()
			err := ctx.Err()
			if advancing.RUnlock(); err != nil {
				return err
			}
			return sink.Deliver(ctx, e)
		}))
	})
	for delivery.Sleep(ctx, pause) {
		advancing.Lock()
		if pause, err = t.advance(ctx, time.Now()); err != nil {
			fail(err)
		}
		advancing.Unlock()
	}
	return context.Cause(ctx)
}

// A checkpoint says that the ticks of a schedule up to Last have been dealt with.
type checkpoint struct {
	Schedule string    `json:"schedule"`
	Zone     string    `json:"zone"`
	Last     time.Time `json:"last"`
}

const checkpointKey = "tick"

// A ticker is the storing half of one run of a source.
type ticker struct {
	source
	times       schedule
	sink        *delivery.Sink
	queue       backlog.Queue
	checkpoints backlog.Values
	last        time.Time
}

// resume finds where the last run has stopped. A new or changed schedule has no past.
func (t *ticker) resume(ctx context.Context, now time.Time) error {
	stored, err := t.checkpoints.Get(ctx, checkpointKey)
	if err != nil && !errors.Is(err, backlog.ErrNotFound) {
		return err
	}
	var found checkpoint
	if json.Unmarshal(stored, &found) != nil || found.Schedule != t.schedule || found.Zone != t.zone {
		return t.pass(ctx, now)
	}
	t.last = found.Last
	return nil
}

func (t *ticker) pass(ctx context.Context, last time.Time) error {
	t.last = time.Unix(last.Unix(), 0).UTC()
	stored, _ := json.Marshal(checkpoint{t.schedule, t.zone, t.last})
	return t.checkpoints.Put(ctx, checkpointKey, stored)
}

// advance stores the ticks that are due, and returns the time until it should be called again.
func (t *ticker) advance(ctx context.Context, now time.Time) (time.Duration, error) {
	ticks := t.times.due(t.last, now, t.missed)
	switch oldest := t.times.next(t.last); {
	case t.last.Sub(now) > missedAfter:
		t.sink.Note(fmt.Errorf("the clock was set back, and the ticks up to %s do not come again: create the trigger again to have them", t.last.Format(time.RFC3339)))
	case oldest.After(now):
	case len(ticks) == 0:
		if err := t.pass(ctx, now); err != nil {
			return 0, err
		}
	case t.overlap == overlapSkip: // of several, all but one would overlap
		ticks = ticks[len(ticks)-1:]
	case t.missed == missedAll && oldest.Before(ticks[0]):
		t.sink.Note(fmt.Errorf("more than %d ticks were missed: those from %s and before %s are left out", maxMadeUp, oldest.Format(time.RFC3339), ticks[0].Format(time.RFC3339)))
	}
	for _, tick := range ticks {
		err := t.store(ctx, tick)
		if errors.Is(err, backlog.ErrFull) { // which only delivery can mend, so that must go on
			t.sink.Note(fmt.Errorf("ticks are being missed until the target has caught up: %w", err))
			return longestSleep, nil
		}
		if err == nil {
			err = t.pass(ctx, tick)
		}
		if err != nil {
			return 0, fmt.Errorf("storing a tick: %w", err)
		}
	}
	return min(time.Until(t.times.next(t.last)), longestSleep), nil
}

func (t *ticker) store(ctx context.Context, tick time.Time) error {
	if t.overlap == overlapSkip {
		if waiting, err := t.queue.Len(ctx); err != nil || waiting > 0 {
			return err
		}
	}
	key := strconv.FormatInt(tick.Unix(), 10)
	if stored, err := t.queue.Has(ctx, key); err != nil || stored {
		return err
	}
	return t.queue.Put(ctx, key, t.event(tick))
}
