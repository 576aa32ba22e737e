package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"

	"rouse.dev/rouse/internal/trigger/kafka"
)

// topics is a Kafka cluster, reached directly or through a server.
type topics interface {
	ListTopics(ctx context.Context) ([]string, error)
	CreateTopic(ctx context.Context, topic string, shape kafka.Shape) error
	DeleteTopic(ctx context.Context, topic string) error
	Publish(ctx context.Context, topic string, data []byte) error
}

func newTopic() *cobra.Command {
	return withVerbs(&cobra.Command{
		Use:   "topic",
		Short: "Create, list and delete Kafka topics, and publish to one",
		Long: `Work on the topics of the brokers that the server's KAFKA_BROKERS names, through
the server. With --brokers no server is used, and TLS and SASL come from this
program's own KAFKA_ variables.`,
		Example: `  rouse topic create orders
  rouse topic list --brokers localhost:9092`,
	}, newTopicCreate(), newTopicDelete(), newTopicList(), newTopicPublish())
}

func newTopicCreate() *cobra.Command {
	var shape kafka.Shape
	cmd := &cobra.Command{Use: "create NAME", Short: "Create a topic", Example: "  rouse topic create orders --partitions 8", Args: needArgs(1, 1)}
	cmd.Flags().Int32Var(&shape.Partitions, "partitions", 1, "the `number` of partitions, and so of a function's calls at a time")
	cmd.Flags().Int16Var(&shape.Replicas, "replicas", 1, "the `number` of brokers that keep each partition")
	return withTopics(cmd, func(ctx context.Context, t topics, args []string) error {
		if shape.Partitions < 1 || shape.Replicas < 1 {
			return errors.New("--partitions and --replicas must be 1 or more")
		}
		return changeTopic(cmd, args[0], "created", func() error { return t.CreateTopic(ctx, args[0], shape) })
	})
}

func newTopicDelete() *cobra.Command {
	cmd := &cobra.Command{Use: "delete NAME", Short: "Delete a topic with its records", Example: "  rouse topic delete orders", Args: needArgs(1, 1)}
	return withTopics(cmd, func(ctx context.Context, t topics, args []string) error {
		return changeTopic(cmd, args[0], "deleted", func() error { return t.DeleteTopic(ctx, args[0]) })
	})
}

func newTopicList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "Print the names of the topics", Example: "  rouse topic list", Args: needArgs(0, 0)}
	return withTopics(cmd, func(ctx context.Context, t topics, _ []string) error {
		names, err := t.ListTopics(ctx)
		for _, name := range names {
			fmt.Fprintln(cmd.OutOrStdout(), name)
		}
		return err
	})
}

func newTopicPublish() *cobra.Command {
	cmd := &cobra.Command{Use: "publish", Short: "Publish one record", Example: `  rouse topic publish --topic orders --data '{"id": 7}'`, Args: needArgs(0, 0)}
	topic := cmd.Flags().String("topic", "kubeless", "the topic's `name`")
	data := cmd.Flags().String("data", "", "the record's `text`")
	return withTopics(cmd, func(ctx context.Context, t topics, _ []string) error {
		return changeTopic(cmd, *topic, "has the record", func() error { return t.Publish(ctx, *topic, []byte(*data)) })
	})
}

func changeTopic(cmd *cobra.Command, topic, result string, change func() error) error {
	if err := kafka.CheckTopic("the topic", topic); err != nil {
		return err
	}
	if err := change(); err != nil {
		return err
	}
	_, err := fmt.Fprintf(cmd.OutOrStdout(), "topic/%s %s\n", topic, result)
	return err
}

// withTopics is withClient for a command that needs no server if it has --brokers.
func withTopics(cmd *cobra.Command, run func(ctx context.Context, t topics, args []string) error) *cobra.Command {
	brokers := cmd.Flags().StringSlice("brokers", nil, "talk to the brokers at these `HOST:PORT`s, and not to the server")
	cmd.Flags().String("kafka-namespace", "kubeless", "has no effect")
	throughServer := withClient(cmd, func(ctx context.Context, c *client, args []string) error {
		return run(ctx, serverTopics{c.api}, args)
	}).RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("kafka-namespace") {
			fmt.Fprintln(cmd.ErrOrStderr(), "Warning: --kafka-namespace has no effect: the brokers are those of --brokers, or else of the server's KAFKA_BROKERS")
		}
		switch {
		case !cmd.Flags().Changed("brokers"):
			return throughServer(cmd, args)
		case len(*brokers) == 0: // as from an unset variable, which must not lead to another cluster
			return errors.New("--brokers is empty; give it HOST:PORT, or leave it out")
		}
		settings, err := kafka.FromEnvironment(*brokers)
		if err != nil {
			return err
		}
		return run(cmd.Context(), settings, args)
	}
	return cmd
}

type serverTopics struct{ api rest.Interface }

func (s serverTopics) ListTopics(ctx context.Context) (names []string, err error) {
	err = getJSON(ctx, s.api.Get().AbsPath(kafka.TopicsPath), &names)
	return names, err
}

func (s serverTopics) CreateTopic(ctx context.Context, topic string, shape kafka.Shape) error {
	body, _ := json.Marshal(shape)
	return s.api.Put().AbsPath(kafka.TopicsPath, topic).Body(body).Do(ctx).Error()
}

func (s serverTopics) DeleteTopic(ctx context.Context, topic string) error {
	return s.api.Delete().AbsPath(kafka.TopicsPath, topic).Do(ctx).Error()
}

func (s serverTopics) Publish(ctx context.Context, topic string, data []byte) error {
	return s.api.Post().AbsPath(kafka.TopicsPath, topic, "records").Body(data).Do(ctx).Error()
}
