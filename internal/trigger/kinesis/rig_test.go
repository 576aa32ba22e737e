package kinesis

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"math/big"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/kinesis"

	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/delivery/deliverytest"
	"rouse.dev/rouse/internal/testenv"
	"rouse.dev/rouse/internal/testenv/kinesalite"
)

const stream = "orders"

type fields = map[string]any

// An exchange is a request to Kinesis, as the proxy sees it.
type exchange struct {
	operation string
	header    http.Header
	input     fields
	// forward returns kinesalite's answer to the input as it is then.
	forward func() answer
}

type answer struct {
	status int
	date   string
	body   fields
}

func refusal(code, message string) answer {
	return answer{status: http.StatusBadRequest, body: fields{"__type": code, "message": message}}
}

// A rig has a source that reaches kinesalite through a proxy.
type rig struct {
	*deliverytest.Rig
	t      *testing.T
	server *kinesalite.Server
	source Source
	meddle atomic.Pointer[func(exchange) answer]

	mu      sync.Mutex
	bodies  []string
	headers []http.Header
	held    map[string]chan struct{}
}

// newRig makes the stream unless it is to have no shards.
func newRig(t *testing.T, shards int32) *rig {
	t.Parallel()
	r := &rig{t: t, server: kinesalite.Start(t), held: map[string]chan struct{}{}}
	r.through(nil)
	proxy := httptest.NewServer(http.HandlerFunc(r.proxy))
	t.Cleanup(proxy.Close)
	r.Rig = deliverytest.New(t, r.function)
	r.source = Source{Owner: "uid", Stream: Stream{stream, kinesalite.Region, proxy.URL}, Keys: Keys{ID: "trigger-id", Secret: "trigger-secret"}}
	if shards > 0 {
		r.server.Create(stream, shards)
	}
	return r
}

func (r *rig) must(_ any, err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

// through sets what the proxy does. With nil it only forwards.
func (r *rig) through(meddle func(exchange) answer) {
	if meddle == nil {
		meddle = func(e exchange) answer { return e.forward() }
	}
	r.meddle.Store(&meddle)
}

func (r *rig) proxy(w http.ResponseWriter, request *http.Request) {
	e := exchange{header: request.Header}
	_, e.operation, _ = strings.Cut(request.Header.Get("X-Amz-Target"), ".")
	_ = json.NewDecoder(request.Body).Decode(&e.input)
	e.forward = func() answer {
		input, _ := json.Marshal(e.input)
		onward, _ := http.NewRequestWithContext(request.Context(), http.MethodPost, r.server.URL, bytes.NewReader(input))
		onward.Header = request.Header
		response, err := http.DefaultClient.Do(onward)
		if err != nil {
			return answer{status: http.StatusBadGateway}
		}
		defer func() { _ = response.Body.Close() }()
		a := answer{status: response.StatusCode, body: fields{}}
		_ = json.NewDecoder(response.Body).Decode(&a.body)
		return a
	}
	a := (*r.meddle.Load())(e)
	if a.date != "" {
		w.Header().Set("Date", a.date)
	}
	w.WriteHeader(a.status)
	_ = json.NewEncoder(w).Encode(a.body)
}

// refuse has the proxy refuse an operation, and counts how often it has.
func (r *rig) refuse(operation, code string) *atomic.Int64 {
	var count atomic.Int64
	r.through(func(e exchange) answer {
		if e.operation != operation {
			return e.forward()
		}
		count.Add(1)
		return refusal(code, "said the proxy")
	})
	return &count
}

func (r *rig) function(_ http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	r.mu.Lock()
	r.bodies, r.headers = append(r.bodies, string(body)), append(r.headers, request.Header)
	held := r.held[string(body)]
	r.mu.Unlock()
	if held != nil {
		select {
		case <-held:
		case <-r.t.Context().Done():
		}
	}
}

// hold makes the call for a record last until it is released.
func (r *rig) hold(body string) (release func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	held := make(chan struct{})
	r.held[body] = held
	return func() { close(held) }
}

func (r *rig) put(shard int, data ...string) { r.t.Helper(); r.server.Put(stream, shard, data...) }

// await returns the bodies of all calls once the given ones are among them.
func (r *rig) await(bodies ...string) (all []string) {
	r.t.Helper()
	testenv.Eventually(r.t, func() error {
		r.mu.Lock()
		defer r.mu.Unlock()
		all = slices.Clone(r.bodies)
		for _, body := range bodies {
			if !slices.Contains(all, body) {
				return fmt.Errorf("%s is not among %.500q; the status is %+v", body, fmt.Sprint(all), r.Engine.Status(deliverytest.Owner))
			}
		}
		return nil
	})
	return all
}

// want waits for calls, and fails if there were others or they came in another order.
func (r *rig) want(bodies ...string) {
	r.t.Helper()
	if got := r.await(bodies...); !slices.Equal(got, bodies) {
		r.t.Fatalf("the calls were %q, want %q", got, bodies)
	}
}

func (r *rig) until(what string, holds func() bool) {
	r.t.Helper()
	testenv.Eventually(r.t, func() error {
		if !holds() {
			return fmt.Errorf("it is not so that %s", what)
		}
		return nil
	})
}

func (r *rig) untilFailure(part string) {
	r.t.Helper()
	r.Until(func(s delivery.Status) bool { return s.Failure != nil && strings.Contains(s.Failure.Error(), part) })
}

func (r *rig) stored() (p progress) {
	r.t.Helper()
	value, err := r.Store.Checkpoints(r.source.Owner).Get(r.t.Context(), r.source.key())
	r.must(nil, err)
	r.must(nil, json.Unmarshal(value, &p))
	return p
}

type ended struct{}

func (ended) Run(context.Context, *delivery.Sink) error { return nil }

// stop returns when the source has ended: the engine starts the next only then, and that one fails at once.
func (r *rig) stop() {
	r.t.Helper()
	r.Start(ended{})
	r.untilFailure("has ended")
}

func id(shard int) string { return fmt.Sprintf("shardId-%012d", shard) }

func (r *rig) split(shard int) {
	r.t.Helper()
	keys := r.server.Active(stream).Shards[shard].HashKeyRange
	first, _ := new(big.Int).SetString(*keys.StartingHashKey, 10)
	middle, _ := new(big.Int).SetString(*keys.EndingHashKey, 10)
	middle.Add(first, middle).Rsh(middle, 1)
	r.must(r.server.SplitShard(r.t.Context(), &kinesis.SplitShardInput{StreamName: new(stream), ShardToSplit: new(id(shard)), NewStartingHashKey: new(middle.String())}))
	r.server.Active(stream)
}

func (r *rig) merge(shard, adjacent int) {
	r.t.Helper()
	r.must(r.server.MergeShards(r.t.Context(), &kinesis.MergeShardsInput{StreamName: new(stream), ShardToMerge: new(id(shard)), AdjacentShardToMerge: new(id(adjacent))}))
	r.server.Active(stream)
}

func (r *rig) deleteStream() {
	r.t.Helper()
	r.must(r.server.DeleteStream(r.t.Context(), &kinesis.DeleteStreamInput{StreamName: new(stream)}))
	r.until("the stream is gone", func() bool {
		_, err := r.server.DescribeStream(r.t.Context(), &kinesis.DescribeStreamInput{StreamName: new(stream)})
		return code(err) == notFound
	})
}
