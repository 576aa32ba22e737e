package kafka

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"rouse.dev/rouse/internal/delivery"
)

const (
	// sessionTimeout is how long a crashed member keeps its partitions. It is Kubeless's, so its brokers allow it.
	sessionTimeout = 10 * time.Second
	// rebalanceTimeout is how long a group waits for a member that is finishing a call.
	rebalanceTimeout = 10 * time.Minute
	// fetchWait is also how long a resumed partition may wait for the next fetch.
	fetchWait = time.Second
	// metadataAge is how long a new partition may go unseen.
	metadataAge = 10 * time.Second
	// A fetch has these many bytes, unless one batch is larger.
	fetchBytes, partitionFetchBytes = 4 << 20, 256 << 10
	maxBatchBytes                   = 64 << 20
)

// A member is one client's time in a group. It fetches for all of its partitions, and has a lane for each.
type member struct {
	Source
	sink    *delivery.Sink
	admin   *kadm.Client
	topicID kadm.TopicID

	ctx        context.Context // of the lanes
	end        context.CancelCauseFunc
	client     *kgo.Client
	delivering sync.WaitGroup
	// These chores run only when there is cause, so that an idle member has no timer of its own.
	commitSoon, surveySoon chore
	// committing keeps an older offset from overtaking a newer one, or the handing over of its partition.
	committing sync.Mutex

	mu                  sync.Mutex
	lanes               map[int32]*lane // the latest of each partition, which may have ended
	lag                 int64
	joined              bool
	groupErr, surveyErr error
}

func (m *member) run(ctx context.Context) (err error) {
	m.ctx, m.end = context.WithCancelCause(ctx)
	defer m.end(nil)
	m.lanes, m.commitSoon, m.surveySoon = map[int32]*lane{}, newChore(), newChore()
	// The client outlives ctx, to stay in the group while the last calls finish.
	connected, disconnect := context.WithCancel(context.Background())
	defer disconnect()
	m.mu.Lock() // the callbacks may come at once
	m.client, err = m.Settings.client(
		kgo.WithContext(connected), kgo.WithHooks(m), kgo.MetadataMaxAge(metadataAge),
		kgo.ConsumeTopics(m.Topic), kgo.ConsumerGroup(m.Group), kgo.DisableAutoCommit(),
		// With the first, a rebalance disturbs only the partitions that move. Kubeless knows only the second.
		kgo.Balancers(kgo.CooperativeStickyBalancer(), kgo.RangeBalancer()),
		kgo.SessionTimeout(sessionTimeout), kgo.RebalanceTimeout(rebalanceTimeout),
		kgo.ConsumeStartOffset(kgo.NewOffset().AtStart()), kgo.ConsumeResetOffset(kgo.NewOffset().AtStart()),
		// A transaction's marker has an offset too, which would otherwise count as lag for ever.
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(), kgo.KeepRetryableFetchErrors(),
		kgo.FetchMaxWait(fetchWait), kgo.FetchMaxBytes(fetchBytes), kgo.FetchMaxPartitionBytes(partitionFetchBytes), kgo.MaxDecompressBatchBytes(maxBatchBytes),
		kgo.OnPartitionsAssigned(m.assigned), kgo.OnOffsetsFetched(refusedOffset), kgo.AdjustFetchOffsetsFn(m.open),
		kgo.OnPartitionsRevoked(m.revoked), kgo.OnPartitionsLost(m.lost),
	)
	m.mu.Unlock()
	if err != nil {
		return err
	}
	var chores sync.WaitGroup
	chores.Go(func() { m.commitSoon.run(connected, commitPause, m.commit) })
	chores.Go(func() { m.surveySoon.run(m.ctx, surveyPause, m.survey) })
	for m.ctx.Err() == nil {
		m.client.PollFetches(m.ctx).EachPartition(m.take)
	}

	m.mu.Lock() // open, which adds lanes, has now finished or will see that ctx has ended
	cause := context.Cause(m.ctx)
	m.mu.Unlock()
	m.delivering.Wait()
	defer time.AfterFunc(farewell, disconnect).Stop()
	m.commit(connected)
	_ = m.client.LeaveGroupContext(connected) // or else the session times out
	disconnect()
	m.client.Close()
	chores.Wait()
	return cause
}

// take passes on what has been fetched, or judges an error.
func (m *member) take(fetched kgo.FetchTopicPartition) {
	m.mu.Lock()
	defer m.mu.Unlock()
	l, err := m.lanes[fetched.Partition], fetched.Err
	if len(fetched.Records) > 0 && l != nil && fetched.Records[0].Context == l.ctx && l.ctx.Err() == nil {
		m.enqueueLocked(l, fetched.FetchPartition)
	}
	var (
		group   *kgo.ErrGroupSession
		loss    *kgo.ErrDataLoss
		refusal *kerr.Error
	)
	switch {
	case err == nil || m.ctx.Err() != nil:
	case errors.As(err, &group):
		if !m.joined { // or else it is old news
			m.groupErr = fmt.Errorf("joining the group %s: %w", m.Group, group.Err)
			m.reportLocked()
		}
	case errors.As(err, &loss) && l != nil:
		m.resetLocked(l, loss.ResetTo)
	case errors.As(err, &refusal) && !refusal.Retriable:
		m.end(fmt.Errorf("reading the topic %s: %w", m.Topic, err))
	case l == nil || l.ctx.Err() != nil || fetched.Topic == "":
		m.surveySoon.ask()
	default:
		if refusal == nil || errors.Is(err, kerr.CorruptMessage) { // a damaged batch, of which a survey sees nothing
			l.err = fmt.Errorf("reading partition %d at offset %d: %w", l.partition, l.fetched, err)
			m.reportLocked()
		}
		m.restLocked(l)
		m.surveySoon.ask()
	}
}

// OnFetchRecordBuffered ties a record to its lane, since a whole rebalance could pass between a poll and take.
func (m *member) OnFetchRecordBuffered(record *kgo.Record) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if l := m.lanes[record.Partition]; l != nil {
		record.Context = l.ctx
	}
}

// OnBrokerConnect is the only sign of a partition's leader being away, as the client goes on trying in silence.
func (m *member) OnBrokerConnect(_ kgo.BrokerMetadata, _ time.Duration, _ net.Conn, err error) {
	if err != nil {
		m.surveySoon.ask()
	}
}

func (m *member) assigned(context.Context, *kgo.Client, map[string][]int32) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.joined, m.groupErr = true, nil
	for _, l := range m.lanes {
		if !l.owned { // a lost lane's lag stands only while nobody is known to have taken over
			m.countLocked(l, 0)
		}
	}
	m.reportLocked()
}

// refusedOffset has the member join again. The client would go on without the partition until it next loses it.
func refusedOffset(_ context.Context, _ *kgo.Client, response *kmsg.OffsetFetchResponse) error {
	for _, group := range response.Groups {
		for _, topic := range group.Topics {
			for _, partition := range topic.Partitions {
				if err := kerr.ErrorForCode(partition.ErrorCode); err != nil {
					return fmt.Errorf("reading the offset of partition %d: %w", partition.Partition, err)
				}
			}
		}
	}
	return nil
}

// open starts the lanes of new partitions, before any of their records is fetched.
func (m *member) open(_ context.Context, offsets map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for partition, offset := range offsets[m.Topic] {
		if m.ctx.Err() == nil {
			m.openLocked(partition, offset.EpochOffset())
		}
	}
	return offsets, nil
}

// revoked keeps partitions from their next owner until their calls have ended and are committed.
// Heartbeats go on meanwhile, and so do the other lanes.
func (m *member) revoked(ctx context.Context, _ *kgo.Client, partitions map[string][]int32) {
	lanes := m.stop(partitions[m.Topic])
	for _, l := range lanes {
		<-l.ended
	}
	if len(lanes) > 0 {
		m.commit(ctx)
	}
	m.committing.Lock()
	defer m.committing.Unlock()
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, l := range lanes {
		l.owned = false
		m.countLocked(l, 0)
	}
}

// lost does not wait: it is too late to commit, and a lane that follows waits for the one before it.
func (m *member) lost(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
	lanes := m.stop(partitions[m.Topic])
	m.mu.Lock()
	defer m.mu.Unlock()
	m.joined = false
	for _, l := range lanes {
		l.owned = false
	}
}

func (m *member) stop(partitions []int32) (lanes []*lane) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, partition := range partitions {
		if l := m.lanes[partition]; l != nil {
			l.stop()
			lanes = append(lanes, l)
		}
	}
	return lanes
}

func (m *member) reportLocked() {
	err := cmp.Or(m.surveyErr, m.groupErr)
	for _, l := range m.lanes {
		if l.owned {
			err = cmp.Or(err, l.err)
		}
	}
	switch {
	case m.ctx.Err() != nil:
	case err != nil:
		m.sink.Failing(m.Settings.explain(err))
	case m.joined:
		m.sink.Reading()
	}
}
