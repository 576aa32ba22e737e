package logs

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"time"
)

// ErrNoLogs is what Read returns for a service of which nothing is stored, unless it follows.
var ErrNoLogs = errors.New("no logs are stored")

// Query selects lines of one service. Empty fields select everything.
type Query struct {
	Namespace, Service            string
	Revision, Instance, Container string
	// Search is text that a line must have, in any letter case.
	Search string
	// Restart selects one run of a container.
	Restart *int
	Since   time.Time
	// Tail keeps only that many of the stored lines that match, the last ones. A negative
	// number keeps all, as with kubectl.
	Tail *int
	// Follow goes on with new lines as they are written.
	Follow bool
	// Until, once it is closed, ends following after the lines stored by then.
	Until <-chan struct{}
}

func (q Query) matches(l Line) bool {
	return (q.Revision == "" || q.Revision == l.Revision) &&
		(q.Instance == "" || q.Instance == l.Instance) &&
		(q.Container == "" || q.Container == l.Container) &&
		(q.Restart == nil || *q.Restart == l.Restart) &&
		!l.Time.Before(q.Since) &&
		(q.Search == "" || strings.Contains(strings.ToLower(l.Text), strings.ToLower(q.Search)))
}

// place is where a line begins.
type place struct {
	number uint64
	offset int64
}

// span is a part of a segment that holds whole lines.
type span struct {
	place
	end  int64
	path string
}

// Read calls emit for each line that q selects, in the order written, and stops at emit's first
// error. A follower reads until ctx ends or the store closes, and calls caughtUp, unless that is
// nil, each time before it waits. Followers read from the files too, so a slow one costs the
// writers nothing, and misses only lines that the size limits remove before it gets to them.
func (s *Store) Read(ctx context.Context, q Query, emit func(Line) error, caughtUp func()) error {
	k := key{q.Namespace, q.Service}
	defer s.follow(k)()
	spans, grown := s.spansFrom(k, place{})
	if len(spans) == 0 && !q.Follow {
		return ErrNoLogs
	}
	var next place
	if q.Tail != nil && *q.Tail >= 0 {
		var err error
		if spans, err = tail(ctx, spans, q); err != nil {
			return err
		}
	}
	for {
		for _, sp := range spans {
			if err := sp.scan(ctx, q, func(l Line, _ int64) error { return emit(l) }); err != nil {
				return err
			}
			next = place{sp.number, sp.end}
		}
		if !q.Follow {
			return nil
		}
		if caughtUp != nil {
			caughtUp()
		}
		select {
		case <-grown:
		case <-q.Until:
			q.Follow = false
		case <-ctx.Done():
			return ctx.Err()
		case <-s.closed:
			select {
			case <-grown: // the last words of the instances come first
			default:
				return nil
			}
		}
		spans, grown = s.spansFrom(k, next)
	}
}

// follow keeps a service's entry, and so the channel that a reader waits on, until done is called.
func (s *Store) follow(k key) (done func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	svc := s.serviceLocked(k)
	svc.followers++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		svc.followers--
		s.forgetIfUnusedLocked(k)
	}
}

// spansFrom returns what is stored from a place on, and a channel that closes when there is more.
func (s *Store) spansFrom(k key, from place) ([]span, <-chan struct{}) {
	s.mu.Lock()
	defer s.mu.Unlock()
	svc := s.services[k]
	var spans []span
	for _, seg := range svc.segments {
		switch {
		case seg.number == from.number:
			spans = append(spans, span{from, seg.size, s.path(seg)})
		case seg.number > from.number:
			spans = append(spans, span{place{seg.number, 0}, seg.size, s.path(seg)})
		}
	}
	if svc.grown == nil {
		svc.grown = make(chan struct{})
	}
	return spans, svc.grown
}

// tail shortens spans to their last q.Tail matching lines. The last span always stays, even if
// empty, to mark where following begins.
func tail(ctx context.Context, spans []span, q Query) ([]span, error) {
	wanted := *q.Tail
	for i, sp := range slices.Backward(spans) {
		var starts []int64
		err := sp.scan(ctx, q, func(_ Line, offset int64) error {
			starts = append(starts, offset)
			return nil
		})
		if err != nil {
			return nil, err
		}
		if len(starts) >= wanted {
			spans[i].offset = append(starts, sp.end)[len(starts)-wanted]
			return spans[i:], nil
		}
		wanted -= len(starts)
	}
	return spans, nil
}

// scan visits the lines that match q. It passes over a file that has been removed meanwhile, and a
// line that a crash has damaged.
func (sp span) scan(ctx context.Context, q Query, visit func(l Line, offset int64) error) error {
	f, err := os.Open(sp.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	defer func() { _ = f.Close() }()
	in := bufio.NewReader(io.NewSectionReader(f, sp.offset, sp.end-sp.offset))
	for offset := sp.offset; ctx.Err() == nil; {
		raw, err := in.ReadBytes('\n')
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
		var line Line
		if json.Unmarshal(raw, &line) == nil && q.matches(line) {
			line.Namespace, line.Service = q.Namespace, q.Service // which the lines of an earlier release lack
			if err := visit(line, offset); err != nil {
				return err
			}
		}
		offset += int64(len(raw))
	}
	return ctx.Err()
}
