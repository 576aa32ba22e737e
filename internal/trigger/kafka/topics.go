package kafka

import (
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// A Shape is that of a new topic.
type Shape struct {
	Partitions int32 `json:"partitions"`
	Replicas   int16 `json:"replicas"`
}

// ListTopics returns the names, in order, of all but Kafka's own.
func (s Settings) ListTopics(ctx context.Context) (names []string, err error) {
	err = s.with(ctx, "", func(ctx context.Context, client *kgo.Client) error {
		topics, err := kadm.NewClient(client).ListTopics(ctx)
		names = topics.Names()
		return err
	})
	return names, err
}

// CreateTopic fails if there is one.
func (s Settings) CreateTopic(ctx context.Context, topic string, shape Shape) error {
	return s.with(ctx, topic, func(ctx context.Context, client *kgo.Client) error {
		response, err := kadm.NewClient(client).CreateTopic(ctx, shape.Partitions, shape.Replicas, nil, topic)
		if err != nil && response.ErrMessage != "" {
			err = fmt.Errorf("%w %s", err, response.ErrMessage)
		}
		return err
	})
}

// DeleteTopic fails if there is none.
func (s Settings) DeleteTopic(ctx context.Context, topic string) error {
	return s.with(ctx, topic, func(ctx context.Context, client *kgo.Client) error {
		_, err := kadm.NewClient(client).DeleteTopic(ctx, topic)
		return err
	})
}

// Publish returns when the replicas have one record. As with Kubeless, brokers may create a topic for it.
func (s Settings) Publish(ctx context.Context, topic string, data []byte) error {
	return s.with(ctx, topic, func(ctx context.Context, client *kgo.Client) error {
		if err := client.Ping(ctx); err != nil { // a producer would wait in silence
			return err
		}
		return client.ProduceSync(ctx, &kgo.Record{Topic: topic, Value: append([]byte{}, data...)}).FirstErr()
	}, kgo.AllowAutoTopicCreation())
}

func (s Settings) with(ctx context.Context, topic string, do func(context.Context, *kgo.Client) error, options ...kgo.Opt) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	client, err := s.admin(append(options, kgo.WithContext(ctx))...)
	if err != nil {
		return err
	}
	defer client.Close()
	switch err = do(ctx, client); {
	case errors.Is(err, kerr.UnknownTopicOrPartition):
		err = fmt.Errorf("%w %s: see `rouse topic list`", errNoTopic, topic)
	case errors.Is(err, kerr.TopicAlreadyExists):
		err = fmt.Errorf("the topic %s exists already", topic)
	}
	return s.explain(err)
}
