package kafka

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"rouse.dev/rouse/internal/delivery"
)

const firstPause, longestPause = 100 * time.Millisecond, 10 * time.Second

// A Source reads a topic as a member of a consumer group.
type Source struct {
	Settings     Settings
	Topic, Group string
	// Origin is the source attribute of the events.
	Origin string
}

// Run tries again by itself, as it must remember that a topic which it finds later is new.
func (s Source) Run(ctx context.Context, sink *delivery.Sink) error {
	fromStart := false
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		began := time.Now()
		err := s.session(ctx, sink, &fromStart)
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if sink.Failing(s.Settings.explain(err)); time.Since(began) > patience {
			pause = firstPause
		}
		delivery.Sleep(ctx, pause)
	}
}

// session reads until ctx ends, or something happens that a client cannot get over.
func (s Source) session(ctx context.Context, sink *delivery.Sink, fromStart *bool) error {
	client, err := s.Settings.admin()
	if err != nil {
		return err
	}
	defer client.Close()
	admin := kadm.NewClient(client)
	id, err := s.prepare(ctx, admin, *fromStart)
	if *fromStart = *fromStart || err == nil || errors.Is(err, errNoTopic); err != nil {
		return err
	}
	return (&member{Source: s, sink: sink, admin: admin, topicID: id}).run(ctx)
}

// prepare commits the ends of the partitions for a new group. From then on, whatever has no offset is
// newer than the group, and is read from its start.
func (s Source) prepare(ctx context.Context, admin *kadm.Client, fromStart bool) (kadm.TopicID, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	id, offsets, listErr := ends(ctx, admin, s.Topic)
	if id == (kadm.TopicID{}) && offsets == nil {
		return id, listErr
	}
	committed, err := admin.FetchOffsets(ctx, s.Group)
	if err == nil {
		err = committed.Error()
	}
	if err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return id, fmt.Errorf("reading the offsets of the group %s: %w", s.Group, err)
	}
	for _, offset := range committed[s.Topic] {
		if offset.At >= 0 {
			return id, nil // a partition that is down need not hold up the others
		}
	}
	if listErr != nil {
		return id, listErr
	}
	if fromStart {
		starts, err := admin.ListStartOffsets(ctx, s.Topic)
		if err = errors.Join(err, starts.Error()); err != nil {
			return id, err
		}
		offsets = starts.Offsets()
	}
	for partition, offset := range offsets[s.Topic] {
		offset.LeaderEpoch = -1 // the listed one is the leader's, and not that of the record before
		offsets[s.Topic][partition] = offset
	}
	switch err := admin.CommitAllOffsets(ctx, s.Group, offsets); {
	case errors.Is(err, kerr.UnknownMemberID):
		return id, fmt.Errorf("the group %s has no offsets, and another member: stop Kubeless's Kafka controller", s.Group)
	case err != nil:
		return id, fmt.Errorf("committing the first offsets of the group %s: %w", s.Group, err)
	}
	return id, nil
}
