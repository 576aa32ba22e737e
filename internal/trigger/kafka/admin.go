package kafka

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"syscall"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// patience bounds a few requests together. It is above the dialer's timeout, whose error says more.
const patience = 30 * time.Second

var errNoTopic = errors.New("there is no topic")

// admin returns a client that gives up soon, so that the cause is told. It tries each of the brokers.
func (s Settings) admin(more ...kgo.Opt) (*kgo.Client, error) {
	return s.client(append(more, kgo.RequestRetries(len(s.Brokers)+1), kgo.RetryTimeout(patience/2))...)
}

// explain names the cluster, and the likely cause of a broker's hanging up.
func (s Settings) explain(err error) error {
	if err == nil {
		return nil
	}
	hint := ""
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, kerr.SaslAuthenticationFailed) {
		hint = "; check the TLS and SASL settings, and the password"
	}
	return fmt.Errorf("with Kafka at %s: %w%s", strings.Join(s.Brokers, ","), err, hint)
}

// ends returns a topic's identity, and for each partition the offset after its last committed record.
func ends(ctx context.Context, admin *kadm.Client, topic string) (id kadm.TopicID, offsets kadm.Offsets, err error) {
	topics, err := admin.ListTopics(ctx, topic)
	if err == nil {
		err = topics[topic].Err
	}
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		err = fmt.Errorf("%w %s: create it with `rouse topic create`", errNoTopic, topic)
	}
	if err != nil {
		return id, nil, err
	}
	listed, err := admin.ListCommittedOffsets(ctx, topic)
	if err == nil {
		err = listed.Error()
	}
	return topics[topic].ID, listed.Offsets(), err
}
