package kafka

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// heldBytes is shared out among a member's lanes. One that has its share is not fetched for.
	heldBytes = 32 << 20
	// These are about what a record and each of its headers take besides their bytes.
	recordBytes, headerBytes = 200, 40
	// restTime is how long a partition is left out of fetches after an error.
	restTime = 250 * time.Millisecond
)

// A lane delivers the records of one partition, one at a time. The member's mutex guards it.
type lane struct {
	partition int32
	ctx       context.Context
	stop      context.CancelFunc
	more      chore
	ended     chan struct{}

	queue           []*kgo.Record // the first may be under way
	bytes           int
	paused, resting bool
	// Each of these is the offset after a record, and is negative until it is known.
	done, committed kgo.EpochOffset
	fetched, newest int64
	lag             int64
	owned           bool
	// reset says that the broker has lost records, so that an offset may now stand for another one.
	reset bool
	err   error
}

func (m *member) openLocked(partition int32, from kgo.EpochOffset) {
	l := &lane{partition: partition, more: newChore(), ended: make(chan struct{}), done: from, committed: from, fetched: from.Offset, owned: true}
	l.ctx, l.stop = context.WithCancel(m.ctx)
	earlier := m.lanes[partition]
	if m.lanes[partition] = l; earlier != nil {
		earlier.stop()
		earlier.owned = false
		m.countLocked(earlier, 0)
		m.client.ResumeFetchPartitions(m.only(l))
	}
	m.delivering.Go(func() {
		defer close(l.ended)
		m.deliver(l, earlier)
	})
}

func (m *member) only(l *lane) map[string][]int32 { return map[string][]int32{m.Topic: {l.partition}} }

func (m *member) enqueueLocked(l *lane, fetched kgo.FetchPartition) {
	// The client reports neither records that have been deleted, nor a committed offset that is beyond the end.
	if first := fetched.Records[0].Offset; first < l.fetched || l.fetched >= 0 && l.fetched < min(fetched.LogStartOffset, first) {
		m.resetLocked(l, first)
	}
	for _, record := range fetched.Records {
		l.queue, l.bytes, l.fetched = append(l.queue, detach(record)), l.bytes+size(record), record.Offset+1
	}
	if l.newest = fetched.LastStableOffset; l.err != nil {
		l.err = nil
		m.reportLocked()
	}
	m.settleLocked(l)
	l.more.ask()
}

func (m *member) resetLocked(l *lane, to int64) {
	m.sink.Note(fmt.Errorf("the offset %d is out of the range of partition %d, which is now read from %d", l.fetched, l.partition, to))
	l.reset, l.fetched = true, to
}

// restLocked stands in for a backoff: after an error that it has passed on, the client fetches again at once.
func (m *member) restLocked(l *lane) {
	if l.resting {
		return
	}
	l.resting = true
	m.settleLocked(l)
	time.AfterFunc(restTime, func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		if l.resting = false; l.ctx.Err() == nil {
			m.settleLocked(l)
		}
	})
}

// settleLocked follows any change of a queue.
func (m *member) settleLocked(l *lane) {
	if pause := l.resting || l.bytes > heldBytes/len(m.lanes); pause != l.paused {
		if l.paused = pause; pause {
			m.client.PauseFetchPartitions(m.only(l))
			m.surveySoon.ask()
		} else {
			m.client.ResumeFetchPartitions(m.only(l))
		}
	}
	lag := int64(len(l.queue))
	if l.fetched >= 0 {
		lag += max(0, l.newest-l.fetched)
	}
	m.countLocked(l, lag)
}

func (m *member) countLocked(l *lane, lag int64) {
	m.lag, l.lag = m.lag+lag-l.lag, lag
	m.sink.SetLag(m.lag)
}

func (m *member) deliver(l, earlier *lane) {
	var delivered kgo.EpochOffset // by the earlier lane, which may have had no chance to commit
	if earlier != nil {
		<-earlier.ended
		delivered = earlier.done
	}
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		l.queue = nil
	}()
	for l.ctx.Err() == nil {
		record, reset := m.first(l)
		if record == nil {
			select {
			case <-l.more:
			case <-l.ctx.Done():
			}
			continue
		}
		repeat := !reset && record.Offset < delivered.Offset && record.LeaderEpoch <= delivered.Epoch
		if !repeat && !record.Attrs.IsControl() && m.sink.Deliver(l.ctx, m.event(record)) != nil {
			return
		}
		m.mu.Lock()
		l.done = kgo.EpochOffset{Epoch: record.LeaderEpoch, Offset: record.Offset + 1}
		l.queue[0] = nil
		l.queue, l.bytes = l.queue[1:], l.bytes-size(record)
		if l.owned {
			m.settleLocked(l)
		}
		m.mu.Unlock()
		m.commitSoon.ask()
	}
}

func (m *member) first(l *lane) (record *kgo.Record, reset bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(l.queue) == 0 {
		return nil, false
	}
	return l.queue[0], l.reset
}

// detach copies a record, which would otherwise keep in memory the whole response that it came in.
func detach(record *kgo.Record) *kgo.Record {
	own := *record
	own.Key, own.Value, own.Headers = bytes.Clone(record.Key), bytes.Clone(record.Value), nil
	for _, header := range record.Headers {
		own.Headers = append(own.Headers, kgo.RecordHeader{Key: strings.Clone(header.Key), Value: bytes.Clone(header.Value)})
	}
	return &own
}

func size(record *kgo.Record) int {
	n := recordBytes + len(record.Key) + len(record.Value)
	for _, header := range record.Headers {
		n += headerBytes + len(header.Key) + len(header.Value)
	}
	return n
}
