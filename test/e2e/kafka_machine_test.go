//go:build linux && !cluster

package e2e

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	functions "rouse.dev/rouse/api/functions/v1beta1"
)

func TestTopicsAndTriggersUseTheServersKafka(t *testing.T) {
	u, c := eventUser(t)
	cluster, err := kfake.NewCluster(kfake.NumBrokers(1), kfake.EnableSASL(), kfake.Superuser("PLAIN", "operator", "hunter2"))
	u.must(err)
	t.Cleanup(cluster.Close)
	broker := cluster.ListenAddrs()[0]
	u.env = []string{"KAFKA_BROKERS=" + broker, "KAFKA_ENABLE_SASL=true", "KAFKA_USERNAME=operator", "KAFKA_PASSWORD=hunter2"}
	u.restart()

	said, err := u.try("", "rouse", "topic", "create", "orders", "--kafka-namespace", "kafka")
	u.must(err)
	contains(t, said, "topic/orders created", "--kafka-namespace has no effect")
	u.run("rouse", "topic", "create", "audit", "--partitions", "3")
	equal(t, "the topics", u.run("rouse", "topic", "list"), "audit\norders\n")
	contains(t, u.fails("", "rouse", "topic", "create", "orders"), "exists already")
	contains(t, u.fails("", "rouse", "topic", "create", "../runtimes"), "must be a name")
	contains(t, u.fails("", "rouse", "topic", "create", "wide", "--replicas", "3"), "INVALID_REPLICATION_FACTOR")
	contains(t, u.fails("", "rouse", "topic", "list", "--brokers", broker), "SASL")
	contains(t, u.fails("", "rouse", "topic", "list", "--brokers", ""), "--brokers is empty")

	u.apply(kafkaReader(c, "reader", "1"))
	u.run("rouse", "trigger", "kafka", "create", "orders", "--trigger-topic", "orders", "--function-selector", "reads=orders")
	u.untilTrigger("orders", &functions.KafkaTrigger{}, triggerIsReady)
	u.run("rouse", "topic", "publish", "--topic", "orders", "--data", "hello")
	equal(t, "the body", c.await(u, 1)[0].Body, "hello")

	u.run("rouse", "topic", "delete", "audit")
	contains(t, u.fails("", "rouse", "topic", "delete", "audit"), "there is no topic audit")
}
