package cron

import (
	"sort"
	"time"
)

// The values of spec.overlap and spec.missed. The first of each is the default.
const (
	overlapAllow, overlapQueue, overlapSkip = "Allow", "Queue", "Skip"
	missedAll, missedLatest, missedNone     = "All", "Latest", "None"
)

const (
	// A tick is missed once it is this late, which a restart or a change of leader does not make it.
	missedAfter = time.Minute
	// maxMadeUp bounds the missed ticks that are made up for.
	maxMadeUp = 1000
)

// due returns, in order, the ticks to make at a time, when all up to last have been dealt with.
func (s schedule) due(last, now time.Time, missed string) []time.Time {
	limit := now.Add(-missedAfter)
	if limit.Before(last) {
		limit = last
	}
	timely := s.first(limit, now, int(missedAfter/time.Second))
	switch {
	case missed == missedNone, missed == missedLatest && len(timely) > 0:
		return timely
	case missed == missedLatest:
		return s.latest(last, limit, 1)
	}
	return append(s.latest(last, limit, maxMadeUp), timely...)
}

// first returns the first n ticks after one time, and up to another.
func (s schedule) first(after, until time.Time, n int) (ticks []time.Time) {
	for tick := s.next(after); len(ticks) < n && !tick.After(until); tick = s.next(tick) {
		ticks = append(ticks, tick)
	}
	return ticks
}

// latest returns the last n of those. It bisects, since a year may have 31 million.
func (s schedule) latest(after, until time.Time, n int) []time.Time {
	later := func(seconds int) time.Time { return time.Unix(after.Unix()+int64(seconds), 0) }
	passed := sort.Search(int(until.Unix()-after.Unix()), func(seconds int) bool { return len(s.first(later(seconds), until, n+1)) <= n })
	return s.first(later(passed), until, n)
}
