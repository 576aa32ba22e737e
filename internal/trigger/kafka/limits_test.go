package kafka

import (
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestACallMayReachEachLimitOnHeaders(t *testing.T) {
	count, size := 0, len("Kafka-Header-A")
	for name, values := range (Source{Topic: "t"}).event(new(kgo.Record)).Header {
		count, size = count+1, size+len(name)+len(values[0])
	}
	for over, want := range []string{"", "1"} {
		many := (Source{Topic: "t"}).event(&kgo.Record{Headers: slices.Repeat([]kgo.RecordHeader{{Key: "a"}}, 64-count+over)})
		// The length of Event-Time varies by some digits.
		large := (Source{Topic: "t"}).event(&kgo.Record{Headers: []kgo.RecordHeader{{Key: "a", Value: []byte(strings.Repeat("x", 8<<10-size-10+21*over))}}})
		if many.Header.Get("Kafka-Headers-Omitted") != want || large.Header.Get("Kafka-Headers-Omitted") != want {
			t.Errorf("%d over: %q and %q are left out", over, many.Header["Kafka-Headers-Omitted"], large.Header["Kafka-Headers-Omitted"])
		}
	}
}
