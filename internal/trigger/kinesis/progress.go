package kinesis

import "time"

// creationTime is well above how long a stream may be unusable after the time that it gives as its creation.
const creationTime = 10 * time.Minute

// progress is what is stored of one trigger and stream. It is one value, so that a child's checkpoint is
// never stored without its parents' ends.
type progress struct {
	// Began is when the trigger first asked for the stream, by the service's clock.
	Began time.Time `json:"began"`
	// Created tells a stream from an earlier one of its name. It is zero while there has been none.
	Created time.Time `json:"created,omitzero"`
	// Only is the shard that the trigger named.
	Only   string              `json:"only,omitempty"`
	Shards map[string]position `json:"shards"`
}

// A position has one field set at most. With none it is the start of the shard.
type position struct {
	// After is the sequence number of the last record that was delivered.
	After string `json:"after,omitempty"`
	// Since stands for the newest record until one is delivered: Kinesis has no lasting name for that place.
	Since time.Time `json:"since,omitzero"`
	Done  bool      `json:"done,omitempty"`
}

// adopt fits what was stored, which may be nothing, to the stream and to the shard that is named now, if any.
// It returns the open shards that start at their newest record.
func (p *progress) adopt(l *layout, only string, now time.Time) (newest []string) {
	isNew := func(string) bool { return false }
	switch same := p.Created.Equal(l.created); {
	case p.Began.IsZero(), !same && l.created.Before(p.Began.Add(-creationTime)): // the latter is another account's
		*p = progress{Began: now}
		isNew = func(string) bool { return true }
	case !same: // all its records are younger than the trigger
		p.Shards = nil
	case p.Only != "" && p.Only != only:
		heirs, before := l.heirs(p.Only), p.Only
		isNew = func(id string) bool { return id != before && !heirs[id] }
	}
	if p.Created, p.Only = l.created, only; p.Shards == nil {
		p.Shards = map[string]position{}
	}
	for _, s := range l.shards {
		switch {
		case !p.wants(s.id) || !isNew(s.id):
		case s.closed:
			p.Shards[s.id] = position{Done: true}
		default:
			p.Shards[s.id], newest = position{Since: now}, append(newest, s.id)
		}
	}
	return newest
}

func (p *progress) wants(id string) bool { return p.Only == "" || p.Only == id }
