package delivery

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"time"

	"rouse.dev/rouse/internal/backlog"
	"rouse.dev/rouse/internal/event"
)

// longestWait is the longest pause before a target that took no call is asked again.
const longestWait = 2 * time.Second

// Deliver returns nil when the target has taken an event, or it is a dead letter. A source keeps order by
// waiting for that. It returns an error only when ctx has ended, and the event must then be read again.
//
// A call that is under way is let finish, so nil may come after ctx has ended: the source then records
// its progress with a context of its own.
func (s *Sink) Deliver(ctx context.Context, e *event.Event) error {
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	case <-ctx.Done():
		return ctx.Err()
	}
	outcome, err := s.insist(ctx, func(feed *Feed, attempt int) Outcome {
		outcome := s.engine.attempt(s.engine.calls, s.owner, feed, e, attempt)
		if outcome.Err == nil {
			s.counters.delivered.Add(1)
			s.counters.last.Store(time.Now().UnixMilli())
		} else if !errors.Is(outcome.Err, errUnseen) {
			s.counters.failedCalls.Add(1)
		}
		return outcome
	})
	if err != nil || outcome.Err == nil {
		return err
	}
	if err = s.giveUp(ctx, e, outcome); err == nil {
		s.counters.givenUp.Add(1)
	}
	return err
}

// attempt makes one call, and tells a Listener of a success.
func (e *Engine) attempt(ctx context.Context, owner Owner, feed *Feed, ev *event.Event, attempt int) Outcome {
	listener, listens := feed.Source.(Listener)
	outcome := e.call(ctx, owner, feed.Target, feed.Policy.Timeout, ev, attempt, listens)
	if outcome.Err == nil && listens {
		outcome.Err = listener.Heard(ctx, e.options.Store, ev, outcome)
	}
	return outcome
}

// insist returns the outcome of the call that has succeeded, or of the last that the policy allows.
func (s *Sink) insist(ctx context.Context, call func(feed *Feed, attempt int) Outcome) (Outcome, error) {
	for attempt, wait := 1, 10*time.Millisecond; ctx.Err() == nil; {
		feed := s.feed.Load()
		outcome := call(feed, attempt)
		if outcome.Err == nil {
			return outcome, nil
		}
		if err := s.engine.calls.Err(); err != nil {
			return outcome, err
		}
		switch s.Note(outcome.Err); {
		case errors.Is(outcome.Err, errUnseen):
			Sleep(ctx, wait)
			wait = min(2*wait, longestWait)
		case attempt > feed.Policy.Retry || final(outcome.Status):
			return outcome, nil
		default:
			Sleep(ctx, feed.Policy.delay(attempt))
			attempt++
		}
	}
	return Outcome{}, ctx.Err()
}

// final reports whether Knative's data plane contract forbids a retry after a failure with this status.
func final(status int) bool {
	switch status {
	case http.StatusNotFound, http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests:
		return false
	}
	return status >= 300 && status < 500
}

func (s *Sink) giveUp(ctx context.Context, e *event.Event, outcome Outcome) error {
	feed := s.feed.Load()
	letter := backlog.Letter{Event: e, Trigger: s.owner.String(), Feed: feed.Name, Target: feed.Target.URL, Attempts: outcome.Attempts, Error: brief(outcome.Err.Error())}
	if feed.Policy.DeadLetterSink.URL != "" {
		marked := *e
		marked.Header = e.Header.Clone()
		marked.Header.Set("Ce-Knativeerrordest", feed.Target.URL)
		marked.Header.Set("Ce-Knativeerrorcode", strconv.Itoa(outcome.Status))
		last, err := s.insist(ctx, func(_ *Feed, attempt int) Outcome {
			outcome := s.engine.call(s.engine.calls, s.owner, feed.Policy.DeadLetterSink, feed.Policy.Timeout, &marked, attempt, false)
			if outcome.Err != nil { // with no %w, since a missing sink must not hold up the events behind
				outcome.Err = errors.New("the dead letter sink has failed: " + outcome.Err.Error())
			}
			return outcome
		})
		if err != nil || last.Err == nil {
			return err
		}
	}
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		err := s.Store().DeadLetters(feed.NamespaceUID).Add(s.engine.calls, letter)
		if err == nil {
			break
		}
		if errors.Is(err, backlog.ErrFull) {
			err = errors.New("the namespace has too many: replay or purge some with `rouse deadletters`")
		}
		if s.Note(fmt.Errorf("waiting to store a dead letter: %w", err)); !Sleep(ctx, pause) {
			return ctx.Err()
		}
	}
	s.Note(fmt.Errorf("the event %s is a dead letter: %w", e.ID, outcome.Err))
	if listener, listens := feed.Source.(Listener); listens {
		return listener.Heard(s.engine.calls, s.Store(), e, outcome)
	}
	return nil
}

// Replay calls the target of a dead letter once: the one that its trigger has now, or else the one that it had.
func (e *Engine) Replay(ctx context.Context, owner Owner, letter *backlog.Letter) error {
	if letter.BodyOmitted {
		return errors.New("its body was too large to keep: read it again from its source")
	}
	feed := &Feed{Target: Target{URL: letter.Target}}
	e.mu.Lock()
	if sink := e.feeds[owner][letter.Feed]; sink != nil {
		feed = sink.feed.Load()
	} else if letter.Event.Header.Get("Prefer") == "reply" { // nothing would take one
		letter.Event.Header.Del("Prefer")
	}
	e.mu.Unlock()
	if err := e.attempt(ctx, owner, feed, letter.Event, letter.Attempts+1).Err; err != nil {
		return errors.New(brief(err.Error()))
	}
	return nil
}
