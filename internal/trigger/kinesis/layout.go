package kinesis

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"
)

// maxShards keeps a stream's checkpoints within one stored value.
const maxShards = 10_000

var (
	errNotActive = errors.New("the stream is being created or deleted")
	errMadeAgain = errors.New("the stream was deleted and made again")
)

// A layout is a stream as it is now.
type layout struct {
	arn     string
	created time.Time
	// shards has parents before their children.
	shards []shard
}

type shard struct {
	id      string
	parents []string
	closed  bool
}

// describe returns a layout with no shards.
func (c *Client) describe(ctx context.Context) (*layout, error) {
	described, err := c.DescribeStreamSummary(ctx, &kinesis.DescribeStreamSummaryInput{StreamName: &c.stream.Name})
	if err != nil {
		return nil, err
	}
	summary := described.StreamDescriptionSummary
	switch {
	case summary == nil:
		return nil, errors.New("the endpoint does not answer as Kinesis does: correct it")
	case summary.StreamStatus == types.StreamStatusCreating, summary.StreamStatus == types.StreamStatusDeleting:
		return nil, errNotActive
	}
	return &layout{arn: aws.ToString(summary.StreamARN), created: aws.ToTime(summary.StreamCreationTimestamp)}, nil
}

func (c *Client) layout(ctx context.Context) (*layout, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute) // pages may never end
	defer cancel()
	l, err := c.describe(ctx)
	if err != nil {
		return nil, err
	}
	for input := (&kinesis.ListShardsInput{StreamName: &c.stream.Name}); ; {
		page, err := c.ListShards(ctx, input)
		if err != nil {
			return nil, err
		}
		for _, s := range page.Shards {
			l.shards = append(l.shards, shard{
				id:      aws.ToString(s.ShardId),
				parents: slices.DeleteFunc([]string{aws.ToString(s.ParentShardId), aws.ToString(s.AdjacentParentShardId)}, func(id string) bool { return id == "" }),
				closed:  s.SequenceNumberRange != nil && s.SequenceNumberRange.EndingSequenceNumber != nil,
			})
		}
		if len(l.shards) > maxShards {
			return nil, fmt.Errorf("the stream has over %d shards, open and closed, which is more than a trigger follows", maxShards)
		}
		if aws.ToString(page.NextToken) == "" {
			break
		}
		input = &kinesis.ListShardsInput{NextToken: page.NextToken} // a name beside it is refused
	}
	if len(l.shards) == 0 {
		return nil, errNotActive
	}
	slices.SortFunc(l.shards, func(a, b shard) int { return strings.Compare(a.id, b.id) })
	return l, nil
}

func (l *layout) find(id string) (int, bool) {
	return slices.BinarySearchFunc(l.shards, id, func(s shard, id string) int { return strings.Compare(s.id, id) })
}

func (l *layout) has(id string) bool {
	_, found := l.find(id)
	return found
}

// heirs returns the shards that splits and merges have made of one, over all generations.
func (l *layout) heirs(id string) map[string]bool {
	heirs := map[string]bool{}
	for _, s := range l.shards {
		if slices.ContainsFunc(s.parents, func(parent string) bool { return parent == id || heirs[parent] }) {
			heirs[s.id] = true
		}
	}
	return heirs
}
