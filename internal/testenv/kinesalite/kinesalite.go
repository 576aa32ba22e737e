// Package kinesalite runs kinesalite, a stand-in for Kinesis, on loopback for a test.
package kinesalite

import (
	"bufio"
	"bytes"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/kinesis"
	"github.com/aws/aws-sdk-go-v2/service/kinesis/types"

	"rouse.dev/rouse/internal/testenv"
)

// Region is that of its streams. It takes any keys.
const Region = "us-east-1"

// Its own command listens on every address. This also ends with the test's process, which holds its input,
// and outlives a client that hangs up. It takes one request at a time, since a read beside a write can
// otherwise step over a record as the second changes.
const script = `
const server = require(process.argv[1])({createStreamMs: 10, deleteStreamMs: 10, updateStreamMs: 10, shardLimit: 100});
const [handle] = server.listeners('request');
let last = Promise.resolve();
server.removeAllListeners('request').on('request', (request, response) => {
  const closed = new Promise(resolve => response.on('close', resolve));
  last = last.then(() => {
    handle(request, response);
    request.removeAllListeners('error');
    return closed;
  });
});
server.listen(0, '127.0.0.1', () => console.log(server.address().port));
process.stdin.on('end', process.exit).resume();`

// A Server ends with its test.
type Server struct {
	*kinesis.Client
	URL string

	t testing.TB
}

// Start returns one with no streams.
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{t: t}
	program, err := filepath.EvalSymlinks(testenv.Tool(t, "kinesalite"))
	testenv.Must(s.t, err)
	var said bytes.Buffer
	command := exec.CommandContext(t.Context(), testenv.Tool(t, "node"), "-e", script, filepath.Dir(program))
	command.Stderr, command.Env = &said, []string{"AWS_REGION=" + Region}
	_, err = command.StdinPipe()
	testenv.Must(s.t, err)
	output, err := command.StdoutPipe()
	testenv.Must(s.t, err)
	testenv.Must(s.t, command.Start())
	t.Cleanup(func() {
		if _ = command.Wait(); t.Failed() && said.Len() > 0 {
			t.Logf("kinesalite said:\n%s", &said)
		}
	})
	port, err := bufio.NewReader(output).ReadString('\n')
	testenv.Must(s.t, err)
	s.URL = "http://127.0.0.1:" + strings.TrimSpace(port)
	s.Client = kinesis.New(kinesis.Options{BaseEndpoint: &s.URL, Region: Region, Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")})
	return s
}

// Create returns when the stream is active.
func (s *Server) Create(stream string, shards int32) {
	s.t.Helper()
	_, err := s.CreateStream(s.t.Context(), &kinesis.CreateStreamInput{StreamName: &stream, ShardCount: &shards})
	testenv.Must(s.t, err)
	s.Active(stream)
}

// Active waits for the end of a change to a stream, and describes it.
func (s *Server) Active(stream string) (description *types.StreamDescription) {
	s.t.Helper()
	testenv.Eventually(s.t, func() error {
		output, err := s.DescribeStream(s.t.Context(), &kinesis.DescribeStreamInput{StreamName: &stream})
		if err != nil {
			return err
		}
		if description = output.StreamDescription; description.StreamStatus != types.StreamStatusActive {
			return fmt.Errorf("the stream is %s", description.StreamStatus)
		}
		return nil
	})
	return description
}

// Put adds records to the shard of the given number, in order, with the partition key "key".
func (s *Server) Put(stream string, shard int, data ...string) {
	s.t.Helper()
	hash := s.Active(stream).Shards[shard].HashKeyRange.StartingHashKey
	for chunk := range slices.Chunk(data, 500) {
		input := &kinesis.PutRecordsInput{StreamName: &stream}
		for _, one := range chunk {
			input.Records = append(input.Records, types.PutRecordsRequestEntry{Data: []byte(one), PartitionKey: new("key"), ExplicitHashKey: hash})
		}
		_, err := s.PutRecords(s.t.Context(), input)
		testenv.Must(s.t, err)
	}
}
