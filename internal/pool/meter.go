package pool

import "time"

// A meter adds up a revision's load between two samples.
type meter struct {
	since, last time.Time
	area        float64 // request-seconds
	arrivals    int
}

// advance counts the time since the last call, during which load requests were present.
func (m *meter) advance(load int, now time.Time) {
	m.area += float64(load) * now.Sub(m.last).Seconds()
	m.last = now
}

// sample returns the mean concurrency and the arrivals a second up to the last advance, and starts
// afresh. The part of a second after a wake counts as a whole one, or one request would be a burst.
func (m *meter) sample() (concurrency, rate float64) {
	seconds := max(1, m.last.Sub(m.since).Seconds())
	concurrency, rate = m.area/seconds, float64(m.arrivals)/seconds
	*m = meter{since: m.last, last: m.last}
	return concurrency, rate
}
