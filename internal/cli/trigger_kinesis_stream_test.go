package cli_test

import (
	"slices"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"rouse.dev/rouse/internal/testenv/kinesalite"
)

func TestKinesisCreateStreamAndPublish(t *testing.T) {
	u, server := newUser(t), kinesalite.Start(t)
	where := " --aws-region us-east-1 --secret aws --endpoint " + server.URL
	create, publish := "trigger kinesis create-stream --stream-name orders"+where, "trigger kinesis publish --stream orders --partition-key a"+where
	u.fails(create).says(`no secret "aws"`)
	u.typing(coreYAML("Secret", "name: aws", "stringData: {aws_access_key_id: id}")).runs("apply -f -")
	u.fails(create).says(`has no aws_secret_access_key`)
	u.typing(coreYAML("Secret", "name: aws", "stringData: {aws_access_key_id: id, aws_secret_access_key: key}")).runs("apply -f -")
	u.fails(publish + " --records x").says(`record 1 of 1: the stream orders .* missing`)
	u.fails(create + " --shard-count 0").says(`--shard-count is 0`)
	u.fails(create + " --aws-region US").says(`--aws-region is "US"`)
	u.fails(create + " --endpoint http://127.0.0.1:0").says(`cannot reach Kinesis at`).omits("rouse up")

	u.runs(create + " --shard-count 2").prints(`^stream orders created\n$`)
	u.fails(create).says(`already exists`)
	u.runs(publish + ` --records {"a":1,"b":2} --records second`).prints(`^(shardId-000000000000 \d+\n){2}$`)
	shards := server.Active("orders").Shards
	from := check(server.GetShardIterator(t.Context(), &kinesis.GetShardIteratorInput{
		StreamName: new("orders"), ShardId: shards[0].ShardId, ShardIteratorType: types.ShardIteratorTypeTrimHorizon,
	}))
	var got []string
	for _, record := range check(server.GetRecords(t.Context(), &kinesis.GetRecordsInput{ShardIterator: from.ShardIterator})).Records {
		got = append(got, string(record.Data))
	}
	if len(shards) != 2 || !slices.Equal(got, []string{`{"a":1,"b":2}`, "second"}) {
		t.Errorf("%d shards have the records %q", len(shards), got)
	}
}
