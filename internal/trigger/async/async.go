// Package async makes the asynchronous calls that a gateway has stored, and keeps their results.
package async

import (
	"context"
	"encoding/json"
	"errors"
	"time"
	"unicode/utf8"

	"rouse.dev/rouse/internal/backlog"
	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/event"
	"rouse.dev/rouse/internal/intake"
)

// A Source reads the calls of one Route. Queue is its UID.
type Source struct{ Queue string }

// Run keeps no order.
func (s Source) Run(ctx context.Context, sink *delivery.Sink) error {
	results := sink.Store().Results(s.Queue)
	return sink.Store().Queue(s.Queue).Read(ctx, sink, sink.Concurrency(), func(ctx context.Context, e *event.Event) error {
		var earlier intake.Call
		stored, err := results.Get(ctx, e.ID)
		if errors.Is(err, backlog.ErrNotFound) {
			err = results.Put(ctx, e.ID, intake.Call{ID: e.ID, State: intake.Running}.Encode())
		} else if err == nil && json.Unmarshal(stored, &earlier) == nil && earlier.State != intake.Running {
			return nil // a crash came between its result and its acknowledgement
		}
		if err != nil {
			sink.Note(err)
			return err
		}
		return sink.Deliver(ctx, e)
	})
}

// Heard waits for the storage, since to fail would repeat a call that has been made.
func (s Source) Heard(ctx context.Context, store *backlog.Store, e *event.Event, outcome delivery.Outcome) error {
	call := intake.Call{ID: e.ID, State: intake.Succeeded, Attempts: outcome.Attempts}
	if outcome.Err != nil {
		call.State = intake.Failed
	}
	if outcome.Status != 0 {
		call.Result = &intake.Result{Status: outcome.Status, Headers: outcome.Header, Truncated: outcome.Cut}
		if utf8.Valid(outcome.Body) {
			call.Result.Body = new(string(outcome.Body))
		} else {
			call.Result.BodyBase64 = outcome.Body
		}
	}
	for {
		err := store.Results(s.Queue).Put(ctx, e.ID, call.Encode())
		if errors.Is(err, backlog.ErrTooLarge) {
			call.Result = &intake.Result{Status: outcome.Status, Truncated: true}
		}
		if err == nil || !delivery.Sleep(ctx, time.Second) {
			return err
		}
	}
}
