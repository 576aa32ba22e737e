package nats

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"rouse.dev/rouse/internal/backlog"
)

// The server removes a consumer that has not been read for this long, and so those of deleted triggers.
// A work queue keeps its place by itself, and there a forgotten consumer would keep the next one out.
const abandonedAfter, workQueueAbandonedAfter = 14 * 24 * time.Hour, time.Minute

// notUnique are the codes with which a work queue refuses a second consumer for a subject.
var notUnique = []jetstream.ErrorCode{10099, 10100}

// survey returns the streams that take messages of the subject, and keep them under it.
func (l *link) survey(ctx context.Context) (streams []jetstream.StreamConfig, err error) {
	if l.barred.Err() != nil {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	defer context.AfterFunc(l.barred, cancel)()
	list := l.js.ListStreams(ctx, jetstream.WithStreamListSubject(l.subject))
	for info := range list.Info() {
		shown := slices.ContainsFunc(info.Config.Subjects, func(subject string) bool { return !hidden(l.subject, subject) })
		if shown && !info.Config.Sealed && info.Config.SubjectTransform == nil {
			streams = append(streams, info.Config)
		}
	}
	err = list.Err()
	if l.barred.Err() != nil || errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrJetStreamNotEnabled) || errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
		return nil, nil
	}
	return streams, err
}

// read starts to deliver from a stream, unless that is under way. It ends by itself if the stream goes.
func (l *link) read(ctx context.Context, stream jetstream.StreamConfig) error {
	if _, running := l.readers.Load(stream.Name); running {
		return nil
	}
	consumer, err := l.consumer(ctx, stream)
	if refusal, _ := errors.AsType[*jetstream.APIError](err); refusal != nil && slices.Contains(notUnique, refusal.ErrorCode) {
		return fmt.Errorf("the stream %s is a work queue, and another consumer has the subject: select one function only, or delete that consumer", stream.Name)
	} else if err != nil {
		return fmt.Errorf("cannot make a consumer of the stream %s: %w", stream.Name, err)
	}
	l.readers.Store(stream.Name, nil)
	l.running.Go(func() {
		progress := part{l.status.tally, stream.Name}
		err := backlog.Consume(ctx, consumer, progress, l.deliver)
		if progress.SetLag(0); ctx.Err() == nil {
			l.status.sink.Note(err)
			progress.Reading() // or its last failure would outlast the stream
		}
		l.readers.Delete(stream.Name)
		l.wake()
	})
	return nil
}

func (l *link) consumer(ctx context.Context, stream jetstream.StreamConfig) (jetstream.Consumer, error) {
	config := backlog.ConsumerConfig(consumerName(l.group), l.status.sink.Concurrency())
	config.FilterSubject, config.Description = l.subject, "Rouse, for "+l.origin
	config.DeliverPolicy, config.InactiveThreshold = jetstream.DeliverNewPolicy, abandonedAfter
	if stream.Retention == jetstream.WorkQueuePolicy { // which allows no other start
		config.DeliverPolicy, config.InactiveThreshold = jetstream.DeliverAllPolicy, workQueueAbandonedAfter
	}
	if limit := stream.ConsumerLimits.InactiveThreshold; limit > 0 {
		config.InactiveThreshold = min(config.InactiveThreshold, limit)
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return l.js.CreateOrUpdateConsumer(ctx, stream.Name, config)
}

func (l *link) deliver(ctx context.Context, message jetstream.Msg) error {
	meta, err := message.Metadata()
	if err != nil {
		return err
	}
	// The time tells apart the messages of a stream that was made again, and counts from 1 again.
	record := l.record(fmt.Sprintf("%s-%d-%d", meta.Stream, meta.Sequence.Stream, meta.Timestamp.UnixNano()), message.Subject(), message.Data())
	record.Time = meta.Timestamp
	record.Extensions["partition"], record.Extensions["offset"] = meta.Stream, strconv.FormatUint(meta.Sequence.Stream, 10)
	return l.status.sink.Deliver(ctx, record.Event())
}
