//go:build linux && !cluster

package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	eventingv1 "rouse.dev/rouse/api/eventing/v1"
	functions "rouse.dev/rouse/api/functions/v1beta1"
	"rouse.dev/rouse/internal/testenv/kinesalite"
)

const awsSecret = `{apiVersion: v1, kind: Secret, metadata: {name: aws}, stringData: {aws_access_key_id: "id\n", aws_secret_access_key: key}}`

func kinesisTrigger(stream, endpoint string) string {
	return fmt.Sprintf(`apiVersion: kubeless.io/v1beta1
kind: KinesisTrigger
metadata: {name: orders}
spec: {function-name: reader, aws-region: %s, stream: %q, secret: aws, endpoint: %q, delivery: %s}
`, kinesalite.Region, stream, endpoint, quickRetries)
}

func TestKinesisOrdeal(t *testing.T) {
	const shards = 4
	u, c := eventUser(t)
	server := kinesalite.Start(t)
	server.Create("orders", shards)
	manifest := func(version string) string { return c.forwarder("reader", version) }
	u.apply(manifest("first"))
	u.create(awsSecret)
	u.create(kinesisTrigger("orders", server.URL))
	trigger := &functions.KinesisTrigger{}
	u.untilTrigger("orders", trigger, triggerIsReady)
	u.ordeal(c, manifest, func() {
		for shard := range shards {
			var records []string
			for n := shard; n < ordealSize; n += shards {
				records = append(records, string(numbered(n, strconv.Itoa(shard))))
			}
			server.Put("orders", shard, records...)
		}
	})
	u.untilTrigger("orders", trigger, func(s *eventingv1.DeliveryStatus) bool { return triggerIsReady(s) && s.Lag == 0 })
}

func TestKinesisFromNothing(t *testing.T) {
	u, c := eventUser(t)
	server := kinesalite.Start(t)
	if said := u.fails(kinesisTrigger("a b", server.URL), "kubectl", "apply", "-f", "-"); !strings.Contains(said, "spec.stream") {
		t.Errorf("a wrong name is refused with %s", said)
	}
	u.apply(c.forwarder("reader", "first"))
	u.create(kinesisTrigger("orders", server.URL))
	trigger := &functions.KinesisTrigger{}
	untilSays := func(text string) {
		t.Helper()
		u.untilTrigger("orders", trigger, func(s *eventingv1.DeliveryStatus) bool {
			return !triggerIsReady(s) && strings.Contains(s.Condition("Ready").Message, text)
		})
	}
	untilSays("aws")
	u.create(awsSecret)
	untilSays("The stream orders or its shard is missing")

	kinesis := func(line string) string {
		return u.run("rouse", strings.Fields("trigger kinesis "+line+" --aws-region us-east-1 --secret aws --endpoint "+server.URL)...)
	}
	kinesis("create-stream --stream-name orders")
	shard, sequence, _ := strings.Cut(strings.TrimSpace(kinesis("publish --stream orders --partition-key ann --records one")), " ")
	call := c.await(u, 1)[0]
	if h := call.Headers; call.Body != "one" || h["event-key"] != "ann" || h["event-partition"] != shard || h["event-offset"] != sequence {
		t.Errorf("the call was %+v", call)
	}
	u.restart()
	kinesis("publish --stream orders --partition-key ann --records two")
	if call = c.await(u, 2)[1]; call.Body != "two" {
		t.Errorf("after a restart, the call was %+v", call)
	}
	u.run("rouse", "function", "delete", "reader")
	u.until("the trigger has gone with its function", func() bool { return apierrors.IsNotFound(u.read("orders", trigger)) })
}
