package kafka_test

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/delivery/deliverytest"
	"rouse.dev/rouse/internal/testenv"
	"rouse.dev/rouse/internal/trigger/kafka"
)

const topic, group = "orders", "default_t_f_orders"

type call struct {
	body   string
	header http.Header
}

// A rig has brokers, an engine, and a target that answers 500 to a body that begins with "poison", and
// holds one that begins with "hold" until release is called.
type rig struct {
	*deliverytest.Rig
	t       *testing.T
	cluster *kfake.Cluster
	client  *kgo.Client
	admin   *kadm.Client
	source  kafka.Source
	held    chan struct{}
	release func()

	mu    sync.Mutex
	calls []call
}

// newRig has no topic for 0 partitions.
func newRig(t *testing.T, partitions int32, options ...kfake.Opt) *rig {
	t.Parallel()
	if partitions > 0 {
		options = append(options, kfake.SeedTopics(partitions, topic))
	}
	r := &rig{t: t, cluster: brokers(t, options...), held: make(chan struct{})}
	r.source = kafka.Source{Settings: kafka.Settings{Brokers: r.cluster.ListenAddrs()}, Topic: topic, Group: group, Origin: "/test"}
	r.client = r.connect()
	r.admin, r.Rig = kadm.NewClient(r.client), deliverytest.New(t, r.serve)
	r.release = sync.OnceFunc(func() { close(r.held) })
	t.Cleanup(r.release)
	return r
}

func brokers(t *testing.T, options ...kfake.Opt) *kfake.Cluster {
	cluster := must(kfake.NewCluster(append([]kfake.Opt{kfake.NumBrokers(1)}, options...)...))
	t.Cleanup(cluster.Close)
	return cluster
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (r *rig) ok(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) connect(options ...kgo.Opt) *kgo.Client {
	client := must(kgo.NewClient(append(options, kgo.SeedBrokers(r.cluster.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.DefaultProduceTopic(topic))...))
	r.t.Cleanup(client.Close)
	return client
}

func (r *rig) serve(w http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	r.mu.Lock()
	r.calls = append(r.calls, call{string(body[:min(len(body), 20)]), request.Header})
	r.mu.Unlock()
	switch text := string(body); {
	case strings.HasPrefix(text, "hold"):
		<-r.held
	case strings.HasPrefix(text, "poison"):
		w.WriteHeader(http.StatusInternalServerError)
	}
}

// publish has a client of its own, which knows of the topic as it is now.
func (r *rig) publish(partition int32, bodies ...string) {
	r.t.Helper()
	var records []*kgo.Record
	for _, body := range bodies {
		records = append(records, &kgo.Record{Partition: partition, Value: []byte(body)})
	}
	r.ok(r.connect(kgo.ProducerBatchCompression(kgo.NoCompression())).ProduceSync(r.t.Context(), records...).FirstErr())
}

func (r *rig) all() []call {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.calls)
}

// await waits until the calls so far are just these, in any order.
func (r *rig) await(want ...string) {
	r.t.Helper()
	slices.Sort(want)
	testenv.Eventually(r.t, func() error {
		var got []string
		for _, c := range r.all() {
			got = append(got, c.body)
		}
		if slices.Sort(got); len(got) > len(want) {
			r.t.Fatalf("the calls are %q, and not %q", got, want)
		} else if !slices.Equal(got, want) {
			return fmt.Errorf("the calls are %q, and not %q", got, want)
		}
		return nil
	})
}

func (r *rig) committed() (offsets []int64) {
	fetched, _ := r.admin.FetchOffsets(r.t.Context(), group)
	for _, offset := range fetched.Sorted() {
		offsets = append(offsets, offset.At)
	}
	return offsets
}

func (r *rig) awaitCommitted(want ...int64) {
	r.t.Helper()
	testenv.Eventually(r.t, func() error {
		if got := r.committed(); !slices.Equal(got, want) {
			return fmt.Errorf("the offsets are %v, and not %v", got, want)
		}
		return nil
	})
}

func (r *rig) awaitGroup(members int, protocol string) {
	r.t.Helper()
	testenv.Eventually(r.t, func() error {
		g := must(r.admin.DescribeGroups(r.t.Context(), group))[group]
		if len(g.Members) != members || members > 0 && (g.State != "Stable" || g.Protocol != protocol) {
			return fmt.Errorf("the group is %s, with %d members and %s", g.State, len(g.Members), g.Protocol)
		}
		return nil
	})
}

func (r *rig) stop() {
	r.t.Helper()
	r.Start(nil)
	r.awaitGroup(0, "")
}

func failing(text string) func(delivery.Status) bool {
	return func(s delivery.Status) bool {
		return !s.Reading && s.Failure != nil && strings.Contains(s.Failure.Error(), text)
	}
}

func noted(text string) func(delivery.Status) bool {
	return func(s delivery.Status) bool { return s.Reading && strings.Contains(s.LastError, text) }
}

func lag(n int64) func(delivery.Status) bool {
	return func(s delivery.Status) bool { return s.Reading && s.Lag == n }
}
