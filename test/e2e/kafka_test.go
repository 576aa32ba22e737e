//go:build linux

package e2e

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	functions "rouse.dev/rouse/api/functions/v1beta1"
	servingv1 "rouse.dev/rouse/api/serving/v1"
)

const kafkaPartitions = 8

// startKafka runs kfake, with the topic orders, where the platform can reach it. It has a broker for each port.
func (u *user) startKafka(ports ...int) (broker string, producer *kgo.Client) {
	u.t.Helper()
	cluster, err := kfake.NewCluster(kfake.Ports(ports...), kfake.SeedTopics(kafkaPartitions, "orders"), kfake.ListenFn(func(network, address string) (net.Listener, error) {
		_, port, _ := net.SplitHostPort(address)
		return net.Listen(network, net.JoinHostPort(testsAddress, port))
	}))
	u.must(err)
	u.t.Cleanup(cluster.Close)
	broker = cluster.ListenAddrs()[0]
	producer, err = kgo.NewClient(kgo.SeedBrokers(broker), kgo.DefaultProduceTopic("orders"), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	u.must(err)
	u.t.Cleanup(producer.Close)
	return broker, producer
}

// createKafkaTrigger makes the trigger orders, for the functions that have the label reads=orders.
func (u *user) createKafkaTrigger(broker string) {
	u.t.Helper()
	u.create(fmt.Sprintf(`apiVersion: kubeless.io/v1beta1
kind: KafkaTrigger
metadata: {name: orders}
spec: {topic: orders, brokers: [%q], functionSelector: {matchLabels: {reads: orders}}, delivery: %s}
`, broker, quickRetries))
	obj := new(functions.KafkaTrigger)
	u.must(u.read("orders", obj))
	u.t.Cleanup(func() { _ = u.client.Delete(context.Background(), obj) }) // a cluster outlives the test
}

func kafkaReader(c *collector, name, version string) string {
	return strings.Replace(c.forwarder(name, version), "metadata: {", "metadata: {labels: {reads: orders}, ", 1)
}

func TestKafkaLosesNothing(t *testing.T) {
	u, c := eventUser(t)
	broker, producer := u.startKafka(0, 0, 0)
	manifest := func(version string) string { return kafkaReader(c, "reader", version) }
	u.apply(manifest("first"))
	u.createKafkaTrigger(broker)
	u.untilTrigger("orders", &functions.KafkaTrigger{}, triggerIsReady)
	u.ordeal(c, manifest, func() {
		records := make([]*kgo.Record, ordealSize)
		for n := range records {
			records[n] = &kgo.Record{Partition: int32(n % kafkaPartitions), Value: numbered(n, strconv.Itoa(n%kafkaPartitions))}
		}
		u.must(producer.ProduceSync(t.Context(), records...).FirstErr())
	})
	u.untilTrigger("orders", &functions.KafkaTrigger{}, func(status *eventingv1.DeliveryStatus) bool { return triggerIsReady(status) && status.Lag == 0 })
}

func TestAKafkaTriggerFollowsItsBrokerAndItsFunctions(t *testing.T) {
	u, c := eventUser(t)
	vacant, err := net.Listen("tcp", testsAddress+":0")
	u.must(err)
	u.must(vacant.Close())
	u.apply(kafkaReader(c, "first", "1"))
	u.apply(c.forwarder("unselected", "1"))
	u.createKafkaTrigger(vacant.Addr().String())
	u.untilTrigger("orders", &functions.KafkaTrigger{}, func(status *eventingv1.DeliveryStatus) bool {
		ready := status.Condition(servingv1.ConditionReady)
		return ready.Status == "False" && strings.Contains(ready.Message, vacant.Addr().String()) && strings.Contains(ready.Message, "connection refused")
	})

	broker, producer := u.startKafka(vacant.Addr().(*net.TCPAddr).Port)
	u.untilTrigger("orders", &functions.KafkaTrigger{}, triggerIsReady)
	record := &kgo.Record{Partition: 3, Key: []byte("key 1"), Value: []byte(`{"n":1}`), Headers: []kgo.RecordHeader{{Key: "trace_id", Value: []byte("abc")}}}
	u.must(producer.ProduceSync(t.Context(), record).FirstErr())
	call := c.await(u, 1)[0]
	equal(t, "the call", call.Method+" "+call.Path+" "+call.Body, `POST / {"n":1}`)
	for name, want := range map[string]string{
		"event-namespace": "kafkatriggers.kubeless.io", "event-type": "application/json", "event-topic": "orders", "event-key": "key%201",
		"event-partition": "3", "event-offset": "0", "event-id": fmt.Sprint("orders-3-0-", record.Timestamp.UnixMilli()), "kafka-header-trace-id": "abc",
		"ce-id": call.Headers["event-id"], "ce-source": "/apis/kubeless.io/v1beta1/namespaces/default/kafkatriggers/orders",
	} {
		equal(t, name, call.Headers[name], want)
	}

	untilMembers := func(function string, want int) {
		t.Helper()
		group := "default_orders_" + function + "_orders"
		u.until(fmt.Sprintf("%s has %d members", group, want), func() bool {
			groups, _ := kadm.NewClient(producer).DescribeGroups(t.Context(), group)
			return len(groups[group].Members) == want
		})
	}
	publish := func(data string) {
		u.run("rouse", "topic", "publish", "--brokers", broker, "--topic", "orders", "--data", data)
	}
	u.apply(kafkaReader(c, "second", "1"))
	untilMembers("second", 1)
	publish("both")
	c.await(u, 3)
	u.run("rouse", "function", "delete", "first")
	untilMembers("first", 0)
	publish("meanwhile")
	c.await(u, 4)
	u.apply(kafkaReader(c, "first", "2"))
	var got []string
	for _, call := range c.await(u, 5)[1:] {
		got = append(got, call.Function+" "+call.Body)
	}
	slices.Sort(got)
	equal(t, "the later calls", strings.Join(got, ", "), "first both, first meanwhile, second both, second meanwhile")
}
