package kinesis

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
	"golang.org/x/sync/errgroup"

	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/event"
)

const (
	// A shard allows five reads a second, to all its readers together.
	busyPoll, idlePoll = 250 * time.Millisecond, time.Second
	batchSize          = 1000
)

// A reader delivers the records of one shard.
type reader struct {
	*run
	id string
	at position
	// iterator is nil when it must be made from the position.
	iterator *string
	// seeking says that the iterator may be before at.Since, and far that the way there is long.
	seeking, far bool
	// interrupted says that a request has failed, so that the stream's name may now be another's.
	interrupted bool
	// waiting is this shard's part of the lag.
	waiting int
}

// read returns when ctx or the shard has ended, or the shard is gone.
func (r *reader) read(ctx context.Context) {
	defer r.leave(ctx)
	for pause := busyPoll; ; {
		wait, err := r.poll(ctx)
		switch r.interrupted = err != nil; {
		case ctx.Err() != nil, r.at.Done:
			return
		case err == nil:
			pause = busyPoll
		case code(err) == expiredIterator:
			r.iterator, wait = nil, busyPoll
		case r.gone():
			return
		default:
			if code(err) == notFound || code(err) == invalidArgument || errors.Is(err, errMadeAgain) {
				r.iterator = nil
				r.askForSurvey()
			}
			pause = r.failed(r.id, err, pause)
			wait = pause
		}
		if !delivery.Sleep(ctx, wait) {
			return
		}
	}
}

// poll delivers one batch, and returns how long to wait before the next.
func (r *reader) poll(ctx context.Context) (wait time.Duration, err error) {
	select {
	case r.batches <- struct{}{}:
		defer func() { <-r.batches }()
	case <-ctx.Done():
		return 0, ctx.Err()
	}
	if r.iterator == nil {
		if err := r.open(ctx); err != nil {
			return 0, err
		}
	}
	batch, err := r.client.GetRecords(ctx, &kinesis.GetRecordsInput{ShardIterator: r.iterator, Limit: aws.Int32(batchSize)})
	if err != nil {
		return 0, err
	}
	fetched, records, last := time.Now(), batch.Records, batch.NextShardIterator == nil
	behind := !last && aws.ToInt64(batch.MillisBehindLatest) > 0
	r.report(r.id, nil)
	// kinesalite names no children. An answer that is merely empty must not end a shard for good.
	ended := last && (len(batch.ChildShards) > 0 || r.closed())
	if !last || len(records) > 0 {
		r.iterator = batch.NextShardIterator
	}
	if r.seeking {
		records = r.seek(records, behind)
	}
	unseen := 0 // Kinesis does not say how many
	if behind || len(batch.Records) == batchSize {
		unseen = 1
	}
	r.advance(r.at, len(records)+unseen)
	for i, record := range records {
		if err := r.sink.Deliver(ctx, r.event(record)); err != nil {
			return 0, err
		}
		r.advance(position{After: aws.ToString(record.SequenceNumber)}, len(records)-i-1+unseen)
	}
	if ended {
		r.advance(position{Done: true}, 0)
	} else if last {
		r.askForSurvey()
	}
	if behind || len(batch.Records) > 0 {
		return busyPoll - time.Since(fetched), nil
	}
	return idlePoll, nil
}

// open makes an iterator for the position.
func (r *reader) open(ctx context.Context) error {
	input := kinesis.GetShardIteratorInput{ShardIteratorType: types.ShardIteratorTypeTrimHorizon}
	switch r.seeking = !r.at.Since.IsZero(); {
	case r.at.After != "":
		input.ShardIteratorType, input.StartingSequenceNumber = types.ShardIteratorTypeAfterSequenceNumber, new(r.at.After)
	case r.seeking && r.far:
		input.ShardIteratorType, input.Timestamp = types.ShardIteratorTypeAtTimestamp, new(r.at.Since)
	}
	iterator, err := r.client.iterator(ctx, r.id, input)
	trimmed := r.at.After != "" && code(err) == invalidArgument
	if trimmed || err == nil && r.interrupted {
		if err := r.sameStream(ctx); err != nil {
			return err
		}
	}
	if r.iterator = iterator; !trimmed {
		return err
	}
	r.sink.Note(fmt.Errorf("%s no longer has its checkpoint, and is read from its oldest record: %w", r.id, r.client.Explain(err)))
	r.askForSurvey()
	r.advance(position{}, r.waiting)
	return r.open(ctx)
}

// sameStream keeps a reader out of a new stream of the name, which the next run reads from its start.
func (r *reader) sameStream(ctx context.Context) error {
	now, err := r.client.describe(ctx)
	if err == nil && !now.created.Equal(r.created) {
		return errMadeAgain
	}
	return err
}

// seek drops the records from before the trigger. It has the service find the time only in a long shard,
// since kinesalite never answers for a time that no record has followed.
func (r *reader) seek(records []types.Record, behind bool) []types.Record {
	first := slices.IndexFunc(records, func(record types.Record) bool {
		return record.ApproximateArrivalTimestamp == nil || !record.ApproximateArrivalTimestamp.Before(r.at.Since)
	})
	if first >= 0 {
		r.seeking = false
		return records[first:]
	}
	if behind && !r.far {
		r.far, r.iterator = true, nil
	}
	return nil
}

func (r *reader) event(record types.Record) *event.Event {
	sequence := aws.ToString(record.SequenceNumber)
	return (&event.Record{
		Namespace: "kinesistriggers.kubeless.io", ID: r.id + ":" + sequence, Type: "dev.rouse.kinesis.record", Source: r.arn,
		Time: aws.ToTime(record.ApproximateArrivalTimestamp), Data: record.Data,
		Extensions: map[string]string{"key": aws.ToString(record.PartitionKey), "partition": r.id, "offset": sequence},
	}).Event()
}

func (r *reader) advance(to position, waiting int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if to != r.at {
		r.at, r.progress.Shards[r.id], r.unsaved = to, to, true
	}
	r.lag, r.waiting = r.lag+int64(waiting-r.waiting), waiting
	r.sink.SetLag(r.lag)
}

func (r *reader) gone() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return !r.layout.has(r.id)
}

func (r *reader) closed() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	i, found := r.layout.find(r.id)
	return !found || r.layout.shards[i].closed
}

// leave lets the shard's children have their turn.
func (r *reader) leave(ctx context.Context) {
	if r.advance(r.at, 0); ctx.Err() != nil {
		return
	}
	r.report(r.id, nil)
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.reading, r.id)
	r.askForSurvey()
}

func (c *Client) iterator(ctx context.Context, shard string, input kinesis.GetShardIteratorInput) (*string, error) {
	input.StreamName, input.ShardId = &c.stream.Name, &shard
	output, err := c.GetShardIterator(ctx, &input)
	if err != nil {
		return nil, err
	}
	if output.ShardIterator == nil {
		return nil, errors.New("the endpoint gives no iterator for " + shard)
	}
	return output.ShardIterator, nil
}

// latest returns iterators that are after the newest records of some shards.
func (c *Client) latest(ctx context.Context, shards []string) (map[string]*string, error) {
	found := make([]*string, len(shards))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i, id := range shards {
		group.Go(func() (err error) {
			found[i], err = c.iterator(ctx, id, kinesis.GetShardIteratorInput{ShardIteratorType: types.ShardIteratorTypeLatest})
			return err
		})
	}
	err := group.Wait()
	iterators := make(map[string]*string, len(shards))
	for i, id := range shards {
		iterators[id] = found[i]
	}
	return iterators, err
}
