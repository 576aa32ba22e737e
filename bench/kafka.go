//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// counter is a function that answers with how many events it has had.
	counter = `apiVersion: kubeless.io/v1beta1
kind: Function
metadata:
  name: counter
  annotations: {autoscaling.knative.dev/min-scale: '1', autoscaling.knative.dev/max-scale: '1'}
spec:
  runtime: go
  handler: counter.Count
  deployment: {spec: {template: {spec: {containers: [{` + limits + `}]}}}}
  function: |
    package counter

    import (
        "strconv"
        "sync/atomic"

        "github.com/kubeless/kubeless/pkg/functions"
    )

    var events int64

    func Count(event functions.Event, _ functions.Context) (string, error) {
        if event.EventID != "" {
            atomic.AddInt64(&events, 1)
        }
        return strconv.FormatInt(atomic.LoadInt64(&events), 10), nil
    }
`
	counterTrigger = "apiVersion: kubeless.io/v1beta1\nkind: KafkaTrigger\nmetadata: {name: bench}\nspec: {topic: bench, brokers: [%q]}\n"
	counterGroup   = "default_bench_counter_bench"
)

// measureKafka loads one function through the gateway, and from a topic with a partition for each connection, in turns.
func measureKafka(s *server, r *report) error {
	if err := s.apply(counter); err != nil {
		return err
	}
	var kafka, gateway samples
	for range *rounds {
		called, err := wrk(s.gateway, hostOf("counter"))
		if err != nil {
			return err
		}
		delivered, err := drain(s, int(4*called*loadTime.Seconds()))
		if err != nil {
			return err
		}
		kafka, gateway = append(kafka, delivered), append(gateway, called)
	}
	r.add("Go function", "calls/s", gateway...)
	r.add("Go function, from Kafka", "calls/s", kafka...).atLeast(0.5, "%.2f of the gateway", kafka.median()/gateway.median())
	return nil
}

// drain fills a new broker, and returns the rate at which a trigger then reads it.
func drain(s *server, backlog int) (rate float64, err error) {
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.SeedTopics(connections, "bench"))
	if err != nil {
		return 0, err
	}
	defer cluster.Close()
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.ListenAddrs()...), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	if err != nil {
		return 0, err
	}
	defer client.Close()
	records, starts := make([]*kgo.Record, backlog), kadm.Offsets{}
	for n := range records {
		records[n] = &kgo.Record{Topic: "bench", Partition: int32(n % connections), Value: fmt.Appendf(nil, `{"n":%d}`, n)}
	}
	for partition := range int32(connections) {
		starts.AddOffset("bench", partition, 0, -1)
	}
	ctx, admin := context.Background(), kadm.NewClient(client)
	before, err := s.counted()
	if err = errors.Join(err, client.ProduceSync(ctx, records...).FirstErr(), admin.CommitAllOffsets(ctx, counterGroup, starts)); err != nil {
		return 0, err
	}

	manifest := fmt.Sprintf(counterTrigger, cluster.ListenAddrs()[0])
	if err := s.apply(manifest); err != nil {
		return 0, err
	}
	var first int
	if waited := await("the first record", func() bool { first, err = s.counted(); return err != nil || first > before }); waited != nil || err != nil {
		return 0, errors.Join(waited, err)
	}
	began := time.Now()
	time.Sleep(loadTime)
	last, err := s.counted()
	if rate = float64(last-first) / time.Since(began).Seconds(); last-before >= backlog {
		return 0, errors.New("the topic ran dry during a round")
	}
	return rate, errors.Join(err, s.rouse(strings.NewReader(manifest), "delete", "-f", "-"), await("the trigger to stop", func() bool {
		groups, err := admin.DescribeGroups(ctx, counterGroup)
		return err == nil && len(groups[counterGroup].Members) == 0
	}))
}

func (s *server) counted() (n int, err error) {
	request, _ := http.NewRequest(http.MethodGet, "http://"+s.gateway, nil)
	request.Host = hostOf("counter")
	response, err := http.DefaultTransport.RoundTrip(request)
	if err != nil {
		return 0, err
	}
	defer func() { _ = response.Body.Close() }()
	if _, err := fmt.Fscan(response.Body, &n); err != nil {
		return 0, fmt.Errorf("the function answered %s: %w", response.Status, err)
	}
	return n, nil
}
