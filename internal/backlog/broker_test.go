package backlog_test

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"

	"rouse.dev/rouse/internal/backlog"
	"rouse.dev/rouse/internal/event"
)

func names(n int) (all []string) {
	for i := range n {
		all = append(all, "t-"+strconv.Itoa(i))
	}
	return all
}

func TestANewBrokerAcknowledgesNothingBeforeItHasAllItsReaders(t *testing.T) {
	r := newRig(t)
	broker, readers := r.Broker("b"), names(40)
	if err := broker.Read(t.Context(), readers[0], nil, 1, nil); err == nil {
		t.Fatal("a reader has made the Broker")
	}
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() {
		if err := broker.Put(t.Context(), &event.Event{}); err != nil {
			t.Error(err)
		}
	})
	r.must(broker.Open(t.Context(), readers...))
	var got atomic.Int32
	for _, name := range readers {
		r.read(brokerReader{broker, name}, 2, func(context.Context, *event.Event) error {
			got.Add(1)
			return nil
		})
	}
	r.until("each has the event", func() bool { return int(got.Load()) == len(readers) })
}

func TestAFullBrokerStillTakesReplies(t *testing.T) {
	r := newRig(t)
	broker := r.Broker("b")
	r.must(broker.Open(t.Context(), "reader"))
	js, stream := r.stream("rouse-broker-b")
	config := stream.CachedInfo().Config
	config.MaxBytes = 1 << 20
	_, err := js.UpdateStream(t.Context(), config)
	r.must(errors.Join(err, broker.Put(t.Context(), &event.Event{Body: make([]byte, 512<<10)})))
	r.until("events are refused", func() bool { return errors.Is(broker.Put(t.Context(), &event.Event{}), backlog.ErrFull) })
	r.must(broker.PutReply(t.Context(), &event.Event{Body: make([]byte, 256<<10)}))
	r.read(brokerReader{broker, "reader"}, 8, func(context.Context, *event.Event) error { return nil })
	r.until("events are taken again", func() bool { return broker.Put(t.Context(), &event.Event{}) == nil })
}

func TestManyReadersOfLargeEventsKeepTheirConnection(t *testing.T) {
	r := newRig(t)
	const events = 8
	broker, readers := r.Broker("b"), names(40)
	r.must(broker.Open(t.Context(), readers...))
	var got atomic.Int32
	for _, name := range readers {
		r.read(brokerReader{broker, name}, events, func(context.Context, *event.Event) error {
			got.Add(1)
			return nil
		})
	}
	for range events {
		r.must(broker.Put(t.Context(), &event.Event{Body: make([]byte, event.MaxSize)}))
	}
	r.until("each has them all", func() bool { return int(got.Load()) >= events*len(readers) })
}
