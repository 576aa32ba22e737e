package cli

import (
	"context"
	"errors"
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/aws/aws-sdk-go-v2/aws"
	awskinesis "github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"rouse.dev/rouse/internal/trigger/kinesis"
)

// withStream gives cmd the flags that lead to a stream, and makes it call run with a client that has the
// Secret's keys. That reaches Kinesis from this machine, not through the server.
func withStream(cmd *cobra.Command, nameFlag string, run func(ctx context.Context, c *client, api *kinesis.Client, name string) error) *cobra.Command {
	var stream kinesis.Stream
	var secret string
	flags := cmd.Flags()
	flags.StringVar(&stream.Name, nameFlag, "", "the stream's `name`")
	flags.StringVar(&stream.Region, "aws-region", "", "the stream's `region`")
	flags.StringVar(&secret, "secret", "", "the `name` of a Secret with the keys aws_access_key_id and aws_secret_access_key")
	flags.StringVar(&stream.Endpoint, "endpoint", "", "a `URL` in place of the region's own")
	for _, flag := range []string{nameFlag, "aws-region", "secret"} {
		_ = cmd.MarkFlagRequired(flag)
	}
	cmd.Args = needArgs(0, 0)
	return withClient(cmd, func(ctx context.Context, c *client, _ []string) error {
		if err := stream.Check("--"+nameFlag, "--aws-region", "--endpoint"); err != nil {
			return err
		}
		stored, err := c.secrets().Get(ctx, secret, metav1.GetOptions{})
		if apierrors.IsNotFound(err) {
			return fmt.Errorf("there is no secret %q in namespace %s; create it with the keys aws_access_key_id and aws_secret_access_key", secret, c.namespace)
		} else if err != nil {
			return err
		}
		keys, err := kinesis.ReadKeys(secret, stored.Data)
		if err != nil {
			return err
		}
		api := kinesis.Connect(stream, keys)
		defer api.Close()
		if err = run(ctx, c, api, stream.Name); err != nil && ctx.Err() != nil {
			return ctx.Err()
		}
		return err
	})
}

func newKinesisCreateStream() *cobra.Command {
	var shards int32
	cmd := &cobra.Command{
		Use:     "create-stream",
		Short:   "Create a Kinesis stream, and wait until it takes records",
		Example: "  rouse trigger kinesis create-stream --stream-name orders --aws-region eu-west-1 --secret aws",
	}
	cmd.Flags().Int32Var(&shards, "shard-count", 1, "the `number` of shards")
	return withStream(cmd, "stream-name", func(ctx context.Context, c *client, api *kinesis.Client, name string) error {
		if shards < 1 {
			return fmt.Errorf("--shard-count is %d; give 1 or more", shards)
		}
		c.say("Creating stream %s", name)
		if _, err := api.CreateStream(ctx, &awskinesis.CreateStreamInput{StreamName: &name, ShardCount: &shards}); err != nil {
			return api.Explain(err)
		}
		waiter := awskinesis.NewStreamExistsWaiter(api, func(o *awskinesis.StreamExistsWaiterOptions) {
			o.MinDelay, o.MaxDelay = 250*time.Millisecond, 2*time.Second
		})
		if err := waiter.Wait(ctx, &awskinesis.DescribeStreamInput{StreamName: &name}, 5*time.Minute); err != nil {
			return fmt.Errorf("stream %s is created, but may not take records yet: %w", name, api.Explain(err))
		}
		fmt.Fprintf(c.stdout, "stream %s created\n", name)
		return nil
	})
}

func newKinesisPublish() *cobra.Command {
	var key string
	var records []string
	cmd := &cobra.Command{
		Use:     "publish",
		Short:   "Put records into a Kinesis stream, and print the shard and sequence number of each",
		Example: `  rouse trigger kinesis publish --stream orders --aws-region eu-west-1 --secret aws --partition-key ann --records '{"n": 1}'`,
	}
	cmd.Flags().StringVar(&key, "partition-key", "", "the `key` that chooses the shard")
	cmd.Flags().StringArrayVar(&records, "records", nil, "the `data` of one record; repeat it for more")
	_, _ = cmd.MarkFlagRequired("partition-key"), cmd.MarkFlagRequired("records")
	return withStream(cmd, "stream", func(ctx context.Context, c *client, api *kinesis.Client, name string) error {
		if key == "" || utf8.RuneCountInString(key) > 256 {
			return errors.New("--partition-key must have from 1 to 256 characters")
		}
		// One request for all would promise no order.
		var last *string
		for i, data := range records {
			put, err := api.PutRecord(ctx, &awskinesis.PutRecordInput{StreamName: &name, PartitionKey: &key, Data: []byte(data), SequenceNumberForOrdering: last})
			if err != nil {
				return fmt.Errorf("cannot publish record %d of %d: %w", i+1, len(records), api.Explain(err))
			}
			last = put.SequenceNumber
			fmt.Fprintln(c.stdout, aws.ToString(put.ShardId), aws.ToString(last))
		}
		return nil
	})
}
