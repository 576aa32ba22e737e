package kinesis

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"rouse.dev/rouse/internal/delivery"
	"rouse.dev/rouse/internal/delivery/deliverytest"
)

func TestNewTriggerStartsAtTheNewestRecord(t *testing.T) {
	r := newRig(t, 2)
	r.put(1, "old")
	r.Run(r.source)
	r.put(1, `{"n":1}`)
	r.want(`{"n":1}`)
	r.until("the checkpoint is stored", func() bool { return r.stored().Shards[id(1)].After != "" })
	sequence := r.stored().Shards[id(1)].After
	for name, want := range map[string]string{
		"Event-Namespace": "kinesistriggers.kubeless.io", "Event-Id": id(1) + ":" + sequence, "Content-Type": "application/json",
		"Event-Key": "key", "Event-Partition": id(1), "Event-Offset": sequence, "Ce-Source": *r.server.Active(stream).StreamARN,
	} {
		if got := r.headers[0].Get(name); got != want {
			t.Errorf("%s is %q, want %q", name, got, want)
		}
	}
}

func TestShardsAreSerialAndIndependent(t *testing.T) {
	r := newRig(t, 2)
	r.put(0, "old")
	r.Run(r.source)
	release := r.hold("a1")
	r.put(0, "a1", "a2", "a3")
	r.await("a1")
	r.put(1, "b1", "b2")
	r.want("a1", "b1", "b2")
	r.Until(func(s delivery.Status) bool { return s.Lag == 3 })
	r.until("the other shard's checkpoint is stored", func() bool { return r.stored().Shards[id(1)].After != "" })
	if at := r.stored().Shards[id(0)]; at.After != "" {
		t.Errorf("a record under way has the checkpoint %+v", at)
	}
	release()
	r.want("a1", "b1", "b2", "a2", "a3")
	r.Until(func(s delivery.Status) bool { return s.Lag == 0 })
}

func TestCleanStopRepeatsNothing(t *testing.T) {
	r := newRig(t, 1)
	r.put(0, "old")
	r.Run(r.source)
	release := r.hold("2")
	r.put(0, "1", "2", "3")
	r.await("2")
	r.Start(nil)
	release()
	r.stop()
	r.want("1", "2")
	all := []string{"1", "2", "3"}
	for n := range batchSize + 10 {
		all = append(all, strconv.Itoa(n+4))
	}
	r.put(0, all[3:]...)
	r.Run(r.source)
	r.want(all...)
}

// The service's clock is an hour behind this machine's, and the shard is long or short.
func TestStartingPointIsStoredByTheServicesClock(t *testing.T) {
	for name, long := range map[string]bool{"short": false, "long": true} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 2)
			var jumped atomic.Bool
			r.through(func(e exchange) answer {
				if at, given := e.input["Timestamp"].(float64); given {
					e.input["Timestamp"] = at + 3600
					jumped.Store(true)
				}
				a := e.forward()
				a.date = time.Now().Add(-time.Hour).UTC().Format(http.TimeFormat)
				records, _ := a.body["Records"].([]any)
				for _, record := range records {
					record.(fields)["ApproximateArrivalTimestamp"] = record.(fields)["ApproximateArrivalTimestamp"].(float64) - 3600
				}
				if long && len(records) > 1 && !jumped.Load() {
					a.body["Records"], a.body["MillisBehindLatest"] = records[:1], 1e6
				}
				return a
			})
			r.put(0, "old")
			old := time.Now()
			r.until("a record is clearly older than the trigger", func() bool { return time.Since(old) > 2*time.Second })
			r.Run(r.source)
			if at := r.stored().Shards[id(0)]; at.Since.IsZero() {
				t.Fatalf("the source reads, and its position is %+v", at)
			}
			r.stop()
			r.put(0, "missed")
			r.Run(r.source)
			r.want("missed")
			r.put(1, "idle")
			if r.want("missed", "idle"); jumped.Load() != long {
				t.Errorf("asked for a time: %v", jumped.Load())
			}
		})
	}
}

func TestExpiredIteratorsLoseAndRepeatNothing(t *testing.T) {
	r := newRig(t, 1)
	var reads atomic.Int64
	r.through(func(e exchange) answer {
		if e.operation == "GetRecords" && reads.Add(1)%2 == 1 {
			return refusal(expiredIterator, "too old")
		}
		return e.forward()
	})
	r.Run(r.source)
	r.put(0, "1", "2")
	r.want("1", "2")
	r.put(0, "3")
	r.want("1", "2", "3")
	if status := r.Engine.Status(deliverytest.Owner); status.LastError != "" {
		t.Errorf("the status is %+v", status)
	}
}

func TestThrottlingIsWaitedOut(t *testing.T) {
	r := newRig(t, 1)
	r.put(0, "old")
	r.refuse("GetRecords", "ProvisionedThroughputExceededException")
	r.Run(r.source)
	r.put(0, "1", "2")
	r.Until(func(s delivery.Status) bool { return s.Reading && strings.Contains(s.LastError, "throttles") })
	r.through(nil)
	r.want("1", "2")
}

func TestPausesGrowAndLastingThrottlingIsAFailure(t *testing.T) {
	r := newRig(t, 1)
	refused := r.refuse("GetRecords", "ProvisionedThroughputExceededException")
	r.Run(r.source)
	r.untilFailure("throttles")
	if n := refused.Load(); n < 6 || n > 30 {
		t.Errorf("the failure came after %d reads", n)
	}
}

func TestTrimmedCheckpointReadsFromTheOldestRecord(t *testing.T) {
	r := newRig(t, 1)
	r.Run(r.source)
	r.stop()
	r.put(0, "1")
	r.Run(r.source)
	r.want("1")
	r.stop()
	r.put(0, "2")
	r.through(func(e exchange) answer {
		if e.input["StartingSequenceNumber"] != nil {
			return refusal(invalidArgument, "trimmed")
		}
		return e.forward()
	})
	r.Run(r.source)
	r.want("1", "1", "2")
	r.Until(func(s delivery.Status) bool {
		return s.Reading && strings.Contains(s.LastError, "no longer has its checkpoint")
	})
	if first, again := r.headers[0].Get("Ce-Id"), r.headers[1].Get("Ce-Id"); first != again {
		t.Errorf("a record had the id %s, and then %s", first, again)
	}
}

func TestStreamThatComesLaterOrAgainIsReadFromItsStart(t *testing.T) {
	r := newRig(t, 0)
	r.Start(r.source)
	r.untilFailure("the stream orders or its shard is missing")
	r.stop()
	r.server.Create(stream, 1)
	r.put(0, "1", "2")
	r.Run(r.source)
	r.want("1", "2")

	made := time.Now()
	r.deleteStream()
	r.untilFailure("is missing")
	r.until("a new stream has another time, which is in seconds", func() bool { return time.Since(made) > time.Second })
	// Until the stream is whole, so that no record is read under the old one's name.
	r.refuse("GetShardIterator", notFound)
	r.server.Create(stream, 2)
	r.put(0, "3")
	r.put(1, "4")
	r.until("the checkpoints are the new stream's", func() bool { return r.stored().Created.Equal(*r.server.Active(stream).StreamCreationTimestamp) })
	r.through(nil)
	if got := r.await("3", "4"); len(got) != 4 {
		t.Errorf("the calls were %q", got)
	}
}

func TestStreamMadeAgainIsNotReadUnderTheOldOnesCheckpoints(t *testing.T) {
	r := newRig(t, 1)
	r.Run(r.source)
	r.put(0, "1")
	r.want("1")
	made := time.Now()
	// Without a list of shards, the reader is the first to meet the new stream.
	var opened atomic.Int64
	r.through(func(e exchange) answer {
		if e.operation == "ListShards" {
			return refusal("InternalFailure", "said the proxy")
		}
		a := e.forward()
		if e.operation == "GetShardIterator" && a.body["__type"] != notFound {
			opened.Add(1)
		}
		return a
	})
	r.deleteStream()
	r.untilFailure("is missing")
	r.until("a new stream has another time, which is in seconds", func() bool { return time.Since(made) > time.Second })
	r.server.Create(stream, 1)
	r.put(0, "2")
	r.until("the reader has tried again", func() bool { return opened.Load() > 1 || len(r.await()) > 1 })
	r.through(nil)
	r.until("the checkpoints are the new stream's", func() bool { return r.stored().Created.Equal(*r.server.Active(stream).StreamCreationTimestamp) })
	r.put(0, "3")
	r.want("1", "2", "3")
}

func TestAnswerWithNoIteratorEndsNoOpenShard(t *testing.T) {
	for name, body := range map[string]fields{"empty": {}, "with no records": {"Records": []any{}, "MillisBehindLatest": 0}} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 1)
			var answered atomic.Bool
			r.through(func(e exchange) answer {
				if e.operation == "GetRecords" && !answered.Swap(true) {
					return answer{status: http.StatusOK, body: body}
				}
				return e.forward()
			})
			r.put(0, "old")
			r.Run(r.source)
			r.put(0, "new")
			r.want("new")
		})
	}
}

func TestCheckpointsAreThoseOfOneStreamAndEndpoint(t *testing.T) {
	r := newRig(t, 1)
	r.put(0, "old")
	r.Run(r.source)
	r.put(0, "1")
	r.want("1")
	r.stop()
	r.put(0, "2")
	elsewhere := r.source
	elsewhere.Stream.Endpoint = r.server.URL
	r.Run(elsewhere)
	r.put(0, "3")
	r.want("1", "3")
	r.Run(r.source)
	r.until("the first goes on", func() bool { return slices.Equal(r.await(), []string{"1", "3", "2", "3"}) })
}

func TestRefusedKeysShowAndStayHidden(t *testing.T) {
	r := newRig(t, 1)
	r.source.Keys.Token = "trigger-token"
	refuse := func(e exchange) answer {
		if !strings.Contains(e.header.Get("Authorization"), "Credential=trigger-id/") || e.header.Get("X-Amz-Security-Token") != "trigger-token" {
			t.Errorf("a request has the header %v", e.header)
		}
		return refusal("InvalidSignatureException", "wrong for trigger-token\nThe request was")
	}
	for _, record := range []string{"at the start", "while reading"} {
		if r.through(refuse); record == "at the start" {
			r.Start(r.source)
		}
		r.untilFailure("Kinesis refuses the keys: correct the Secret (InvalidSignatureException: wrong for [hidden])")
		r.through(nil)
		r.Until(func(s delivery.Status) bool { return s.Reading })
		r.put(0, record)
		r.await(record)
	}
}

func TestWrongEndpointsShow(t *testing.T) {
	t.Parallel()
	r := &rig{t: t, Rig: deliverytest.New(t, nil)}
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	source := Source{Owner: "uid", Stream: Stream{stream, "us-east-1", other.URL}, Keys: Keys{ID: "a", Secret: "b"}}
	r.Start(source)
	r.untilFailure("does not answer as Kinesis does")
	other.Close()
	r.untilFailure("cannot reach Kinesis at " + other.URL)
}
