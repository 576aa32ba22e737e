package kafka_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"

	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/delivery/deliverytest"
	"rouse.dev/rouse/internal/testenv"
)

func TestANewGroupStartsAtTheEndAndCommitsThatFirst(t *testing.T) {
	for name, versions := range map[string]*kversion.Versions{"today": kversion.Stable(), "the protocol of Kafka 1.1": kversion.V1_1_0()} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 2, kfake.MaxVersions(versions))
			r.publish(0, "old", "older")
			r.Run(r.source)
			if got := r.committed(); !slices.Equal(got, []int64{2, 0}) {
				t.Fatalf("the first offsets are %v", got)
			}
			r.stop()
			r.publish(0, "a")
			r.publish(1, "b")
			r.Run(r.source)
			r.await("a", "b")
			r.awaitCommitted(3, 1)
		})
	}
}

func TestAGroupIsTakenOverFromAMemberThatKnowsOnlyRange(t *testing.T) {
	r := newRig(t, 1)
	r.publish(0, "read by Kubeless", "left")
	old := r.connect(kgo.ConsumerGroup(group), kgo.ConsumeTopics(topic), kgo.Balancers(kgo.RangeBalancer()), kgo.DisableAutoCommit(), kgo.HeartbeatInterval(100*time.Millisecond))
	first := old.PollRecords(t.Context(), 1).Records()
	r.Start(r.source)
	r.Until(failing("stop Kubeless's Kafka controller"))
	r.ok(old.CommitRecords(t.Context(), first...))
	r.awaitGroup(2, "range")
	old.Close()
	r.awaitGroup(1, "cooperative-sticky")
	r.await("left")
}

func TestAStopFinishesItsCallAndCommits(t *testing.T) {
	r := newRig(t, 1)
	r.Run(r.source)
	r.publish(0, "a", "hold", "b")
	r.await("a", "hold")
	r.Start(nil)
	r.awaitCommitted(1)
	r.release()
	r.awaitGroup(0, "")
	if got := r.committed(); !slices.Equal(got, []int64{2}) {
		t.Fatalf("the offsets are %v", got)
	}
	r.Run(r.source)
	r.await("a", "hold", "b")
}

func TestAPoisonRecordIsCommittedAsADeadLetter(t *testing.T) {
	r := newRig(t, 1)
	r.Policy.Retry = 1
	r.Run(r.source)
	r.publish(0, "poison", "next")
	r.await("poison", "poison", "next")
	r.awaitCommitted(2)
	calls := r.all()
	if letters := r.DeadLetters(); len(letters) != 1 || calls[0].header.Get("Event-Id") != calls[1].header.Get("Event-Id") {
		t.Errorf("the dead letters are %v, and the calls %v", letters, calls)
	}
}

func TestAStuckPartitionIsPausedAndHoldsUpNoOther(t *testing.T) {
	r := newRig(t, 16)
	var furthest atomic.Int64
	r.cluster.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		for _, topic := range request.(*kmsg.FetchRequest).Topics {
			for _, p := range topic.Partitions {
				if p.Partition == 0 {
					furthest.Store(max(furthest.Load(), p.FetchOffset))
				}
			}
		}
		return nil, nil, false
	})
	r.Run(r.source)
	backlog := []string{"hold"}
	for n := range 99 {
		backlog = append(backlog, fmt.Sprintf("%020d", n)+strings.Repeat(".", 100<<10))
	}
	r.publish(0, backlog...)
	r.Until(lag(100))
	r.publish(0, "last")
	r.publish(1, "other")
	r.await("hold", "other")
	r.Until(lag(101))
	r.awaitCommitted(append([]int64{0, 1}, make([]int64, 14)...)...)
	if furthest.Load() > 50 {
		t.Errorf("the stuck partition was fetched up to %d", furthest.Load())
	}
	r.release()
	r.Until(lag(0))
	var offsets []int
	for _, c := range r.all() {
		if c.header.Get("Event-Partition") == "0" {
			offsets = append(offsets, must(strconv.Atoi(c.header.Get("Event-Offset"))))
		}
	}
	if len(offsets) != 101 || !slices.IsSorted(offsets) {
		t.Errorf("the offsets came as %v", offsets)
	}
}

func TestARebalanceDoublesNoLongCall(t *testing.T) {
	r := newRig(t, 2)
	r.Run(r.source)
	r.publish(0, "hold 0", "after 0")
	r.publish(1, "hold 1", "after 1")
	r.await("hold 0", "hold 1")
	second := deliverytest.New(t, r.serve)
	second.Run(r.source)
	r.awaitGroup(2, "cooperative-sticky")

	// Both members beat for longer than a session, while one of the partitions waits to be handed over.
	var beats atomic.Int32
	r.cluster.ControlKey(kmsg.Heartbeat.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		beats.Add(1)
		return nil, nil, false
	})
	testenv.Eventually(t, func() error {
		if r.await("hold 0", "hold 1"); beats.Load() < 9 {
			return fmt.Errorf("%d heartbeats", beats.Load())
		}
		return nil
	})
	r.release()
	r.awaitCommitted(2, 2)
	r.await("hold 0", "hold 1", "after 0", "after 1")
}

func TestALostSessionDoublesNoCall(t *testing.T) {
	r := newRig(t, 2)
	r.Run(r.source)
	r.publish(0, "hold", "after")
	r.await("hold")
	rejoined := make(chan struct{})
	r.cluster.ControlKey(kmsg.Heartbeat.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.cluster.ControlKey(kmsg.OffsetFetch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
			r.cluster.DropControl()
			close(rejoined)
			return nil, nil, false
		})
		response := request.ResponseKind().(*kmsg.HeartbeatResponse)
		response.ErrorCode = kerr.IllegalGeneration.Code
		return response, nil, true
	})
	<-rejoined
	r.publish(1, "other")
	r.await("hold", "other")
	r.release()
	r.awaitCommitted(2, 1)
	r.await("hold", "other", "after")
	r.Until(lag(0))
}

func TestATopicThatComesLaterIsReadFromItsStart(t *testing.T) {
	r := newRig(t, 0)
	r.Start(r.source)
	var bodies []string
	for _, body := range []string{"first", "made again"} {
		r.Until(failing("there is no topic orders"))
		must(r.admin.CreateTopic(t.Context(), 1, 1, nil, topic))
		r.publish(0, body)
		bodies = append(bodies, body)
		r.await(bodies...)
		r.Until(lag(0))
		must(r.admin.DeleteTopic(t.Context(), topic))
	}
}

func TestANewPartitionIsReadFromItsStart(t *testing.T) {
	r := newRig(t, 1)
	r.Run(r.source)
	r.ok(must(r.admin.CreatePartitions(t.Context(), 1, topic)).Error())
	r.publish(1, "new")
	r.await("new")
}

func TestAnOffsetOutOfRangeRestartsAtTheOldest(t *testing.T) {
	for name, offset := range map[string]int64{"deleted": 1, "beyond the end": 50} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1)
			r.publish(0, "a", "b", "c", "d")
			at := func(n int64) kadm.Offsets { return kadm.OffsetsList{{Topic: topic, At: n, LeaderEpoch: -1}}.Offsets() }
			r.ok(must(r.admin.DeleteRecords(t.Context(), at(2))).Error())
			r.ok(r.admin.CommitAllOffsets(t.Context(), group, at(offset)))
			r.Run(r.source)
			r.await("c", "d")
			r.Until(noted(fmt.Sprintf("the offset %d is out of the range of partition 0, which is now read from 2", offset)))
			r.awaitCommitted(4)
		})
	}
}

func TestAnUnreadableBatchStopsOnlyItsPartition(t *testing.T) {
	r := newRig(t, 2)
	r.Run(r.source)
	producer := r.connect(kgo.ProducerBatchCompression(kgo.ZstdCompression()), kgo.ProducerBatchMaxBytes(80<<20))
	r.ok(producer.ProduceSync(t.Context(), kgo.SliceRecord(make([]byte, 65<<20))).FirstErr())
	r.Until(failing("reading partition 0 at offset 0"))
	r.publish(1, "other")
	r.awaitCommitted(0, 1)
	r.await("other")
}

func TestALeaderThatIsAwayShows(t *testing.T) {
	var gates []*gate
	r := newRig(t, 2, kfake.NumBrokers(2), kfake.ListenFn(func(network, address string) (net.Listener, error) {
		listener, err := net.Listen(network, address)
		gates = append(gates, &gate{Listener: listener})
		return gates[len(gates)-1], err
	}))
	coordinator := r.cluster.CoordinatorFor(group)
	r.ok(errors.Join(r.cluster.MoveTopicPartition(topic, 0, coordinator), r.cluster.MoveTopicPartition(topic, 1, 1-coordinator)))
	r.Run(r.source)
	r.publish(1, "before")
	r.await("before")
	gates[1-coordinator].shut()
	r.Until(failing("connection refused"))
	r.publish(0, "meanwhile")
	r.await("before", "meanwhile")
	// Unlike Kafka, kfake tells a client that records are lost until the new leader has one of its own.
	published, done := context.WithCancel(t.Context())
	defer done()
	r.cluster.ControlKey(kmsg.OffsetForLeaderEpoch.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		r.cluster.SleepControl(func() { <-published.Done() })
		return nil, nil, false
	})
	r.ok(r.cluster.MoveTopicPartition(topic, 1, coordinator))
	r.publish(1, "after")
	done()
	r.await("before", "meanwhile", "after")
	r.Until(lag(0))
}

// A gate lets a broker die without its cluster knowing.
type gate struct {
	net.Listener
	conns sync.Map
}

func (g *gate) Accept() (net.Conn, error) {
	conn, err := g.Listener.Accept()
	if err == nil {
		g.conns.Store(conn, nil)
	}
	return conn, err
}

func (g *gate) shut() {
	_ = g.Close()
	for conn := range g.conns.Range {
		_ = conn.(net.Conn).Close()
	}
}

func TestOnlyCommittedTransactionsAreRead(t *testing.T) {
	r := newRig(t, 1)
	r.Run(r.source)
	producer := r.connect(kgo.TransactionalID("test"))
	for _, end := range []kgo.TransactionEndTry{kgo.TryAbort, kgo.TryCommit, kgo.TryAbort} {
		r.ok(producer.BeginTransaction())
		r.ok(producer.ProduceSync(t.Context(), kgo.StringRecord(fmt.Sprint("committed ", end))).FirstErr())
		r.ok(producer.EndTransaction(t.Context(), end))
	}
	r.awaitCommitted(6)
	r.await("committed true")
	r.Until(lag(0))
}

func TestABrokerThatIsAwayIsWaitedFor(t *testing.T) {
	data := kfake.DataDir(t.TempDir())
	r := newRig(t, 1, data)
	port := must(net.ResolveTCPAddr("tcp", r.source.Settings.Brokers[0])).Port
	for i, body := range []string{"at the start", "while reading"} {
		if r.cluster.Close(); i == 0 {
			r.Start(r.source)
		}
		r.Until(failing("connection refused"))
		r.cluster = brokers(t, data, kfake.Ports(port))
		r.Until(func(s delivery.Status) bool { return s.Reading })
		r.publish(0, body)
		r.awaitCommitted(int64(i + 1))
	}
	r.await("at the start", "while reading")
	r.stop()
}

func TestTheHeadersOfARecord(t *testing.T) {
	r := newRig(t, 1)
	r.Run(r.source)
	headers := func(pairs ...string) (list []kgo.RecordHeader) {
		for pair := range slices.Chunk(pairs, 2) {
			list = append(list, kgo.RecordHeader{Key: pair[0], Value: []byte(pair[1])})
		}
		return list
	}
	cases := []struct {
		record kgo.Record
		want   map[string]string
	}{
		{kgo.Record{Key: []byte("a\r\nb"), Value: []byte(`{"n":1}`)}, map[string]string{
			"Event-Id": "orders-0-0-1000", "Event-Namespace": "kafkatriggers.kubeless.io", "Event-Topic": "orders", "Event-Key": "a%0D%0Ab", "Event-Partition": "0",
			"Event-Offset": "0", "Event-Type": "application/json", "Ce-Source": "/test", "Ce-Time": "1970-01-01T00:00:01Z", "Kafka-Headers-Omitted": "",
		}},
		{kgo.Record{Headers: headers("Content-Type", "text/csv", "trace_id", "1", "trace.id", "é\n", "Event-Id", "forged", "no name", "", "big", strings.Repeat("x", 8000), "ce_id", "7")}, map[string]string{
			"Content-Type": "text/csv", "Kafka-Header-Trace-Id": "1,%C3%A9%0A", "Event-Id": "orders-0-1-1000", "Kafka-Header-Event-Id": "forged",
			"Kafka-Header-Ce-Id": "7", "Kafka-Headers-Omitted": "2",
		}},
		{kgo.Record{Headers: headers("ce_specversion", "1.0", "ce_id", "7", "ce_source", "/shop", "ce_type", "sold", "ce_time", "2020-01-02T03:04:05Z", "ce_region", "eu", "ce_offset", "forged")}, map[string]string{
			"Ce-Id": "7", "Event-Id": "7", "Ce-Source": "/shop", "Ce-Type": "sold", "Ce-Time": "2020-01-02T03:04:05Z", "Ce-Region": "eu", "Ce-Offset": "2", "Kafka-Header-Ce-Id": "",
		}},
		{kgo.Record{Headers: append(headers("content-type", "text/plain\r\nA: b"), slices.Repeat(headers("n", ""), 200)...)}, map[string]string{
			"Content-Type": "application/x-www-form-urlencoded", "Kafka-Headers-Omitted": "153",
		}},
	}
	for i, c := range cases {
		c.record.Timestamp = time.Unix(1, 0)
		r.ok(r.client.ProduceSync(t.Context(), &c.record).FirstErr())
		r.awaitCommitted(int64(i + 1))
		for name, want := range c.want {
			if got := strings.Join(r.all()[i].header.Values(name), ","); got != want {
				t.Errorf("record %d has %s: %q, and not %q", i, name, got, want)
			}
		}
	}
}

func TestAPartitionWhoseOffsetIsRefusedIsAskedForAgain(t *testing.T) {
	r := newRig(t, 1, kfake.MaxVersions(kversion.V3_0_0()))
	r.cluster.ControlKey(kmsg.SyncGroup.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
		r.cluster.DropControl()
		r.cluster.ControlKey(kmsg.OffsetFetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			response := request.ResponseKind().(*kmsg.OffsetFetchResponse)
			response.Groups = []kmsg.OffsetFetchResponseGroup{{Group: group, Topics: []kmsg.OffsetFetchResponseGroupTopic{{
				Topic: topic, Partitions: []kmsg.OffsetFetchResponseGroupTopicPartition{{ErrorCode: kerr.UnknownTopicOrPartition.Code}},
			}}}}
			return response, nil, true
		})
		return nil, nil, false
	})
	r.Run(r.source)
	r.publish(0, "a")
	r.await("a")
}

func TestABatchThatTheBrokerFindsDamagedShowsAndIsAskedForSlowly(t *testing.T) {
	r := newRig(t, 1)
	var mended atomic.Bool
	var refused atomic.Int64
	r.publish(0, "a")
	r.ok(r.admin.CommitAllOffsets(t.Context(), group, kadm.OffsetsList{{Topic: topic, LeaderEpoch: -1}}.Offsets()))
	r.cluster.ControlKey(kmsg.Fetch.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
		r.cluster.KeepControl()
		response := request.ResponseKind().(*kmsg.FetchResponse)
		for _, asked := range request.(*kmsg.FetchRequest).Topics {
			response.Topics = append(response.Topics, kmsg.FetchResponseTopic{
				Topic: asked.Topic, TopicID: asked.TopicID, Partitions: []kmsg.FetchResponseTopicPartition{{ErrorCode: kerr.CorruptMessage.Code, PreferredReadReplica: -1}},
			})
			refused.Add(1)
		}
		return response, nil, !mended.Load()
	})
	began := time.Now()
	r.Start(r.source)
	r.Until(failing("reading partition 0 at offset 0: CORRUPT_MESSAGE"))
	r.Until(func(delivery.Status) bool { return time.Since(began) > 2*time.Second })
	if n := refused.Load(); n > int64(100*time.Since(began).Seconds()) {
		t.Errorf("%d fetches in %v", n, time.Since(began))
	}
	mended.Store(true)
	r.await("a")
	r.Until(lag(0))
}
