package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"rouse.dev/rouse/internal/delivery"
)

const (
	// commitPause is how much of the work before a crash may be done again.
	commitPause = 200 * time.Millisecond
	surveyPause = 2 * time.Second
	// farewell bounds the last commit and the leaving of the group.
	farewell = 5 * time.Second
)

// A chore is done when it has been asked for, with a pause after each time.
type chore chan struct{}

func newChore() chore { return make(chore, 1) }

func (c chore) ask() {
	select {
	case c <- struct{}{}:
	default:
	}
}

func (c chore) run(ctx context.Context, pause time.Duration, do func(context.Context)) {
	for {
		select {
		case <-c:
			do(ctx)
			delivery.Sleep(ctx, pause)
		case <-ctx.Done():
			return
		}
	}
}

// commit records what the lanes have delivered, and asks for itself again if it fails.
func (m *member) commit(ctx context.Context) {
	m.committing.Lock()
	defer m.committing.Unlock()
	offsets, lanes := map[int32]kgo.EpochOffset{}, map[int32]*lane{}
	m.mu.Lock()
	for partition, l := range m.lanes {
		if l.owned && l.done != l.committed {
			offsets[partition], lanes[partition] = l.done, l
		}
	}
	m.mu.Unlock()
	if len(offsets) == 0 {
		return
	}
	m.client.CommitOffsetsSync(ctx, map[string]map[int32]kgo.EpochOffset{m.Topic: offsets}, func(_ *kgo.Client, _ *kmsg.OffsetCommitRequest, response *kmsg.OffsetCommitResponse, err error) {
		if err == nil {
			for _, topic := range response.Topics {
				for _, partition := range topic.Partitions {
					err = cmp.Or(err, kerr.ErrorForCode(partition.ErrorCode))
				}
			}
		}
		if err != nil {
			if m.commitSoon.ask(); !errors.Is(err, kerr.RebalanceInProgress) {
				m.sink.Note(fmt.Errorf("committing the offsets of the group %s: %w", m.Group, err))
			}
			return
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		for partition, l := range lanes {
			l.committed = offsets[partition]
		}
	})
}

// survey finds out what fetches do not tell: why they fail, and the lag of the partitions that are paused.
// It asks for itself again while there is either.
func (m *member) survey(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	id, offsets, err := ends(ctx, m.admin, m.Topic)
	switch {
	case errors.Is(err, errNoTopic):
		m.end(err)
	case id != m.topicID && id != kadm.TopicID{} && m.topicID != kadm.TopicID{}: // a client keeps to the topic that it first saw
		m.end(fmt.Errorf("the topic %s has been deleted and made again", m.Topic))
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	again := err != nil
	for partition, l := range m.lanes {
		if end, found := offsets.Lookup(m.Topic, partition); found && end.At >= 0 && l.ctx.Err() == nil {
			if l.newest = end.At; l.newest <= max(0, l.fetched) {
				l.err = nil // no record will come to show that it has passed
			}
			m.settleLocked(l)
		}
		again = again || l.paused && l.ctx.Err() == nil
	}
	m.surveyErr = err
	if m.reportLocked(); again {
		m.surveySoon.ask()
	}
}
