package kafka

import (
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/net/http/httpguts"
)

// A record's headers give a call that can be sent, and set nothing that means something to HTTP or to Rouse.
func FuzzRecordHeaders(f *testing.F) {
	f.Add("ce_specversion=1.0&ce_id=1&ce_source=/s&ce_type=t&ce_x=\r\n&content-type=text/plain&Rouse-Route=a&a_b.c=\xff")
	f.Fuzz(func(t *testing.T, headers string) {
		record := &kgo.Record{Key: []byte(headers)}
		for pair := range strings.SplitSeq(headers, "&") {
			key, value, _ := strings.Cut(pair, "=")
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: key, Value: []byte(value)})
		}
		for name, values := range (Source{Topic: "t", Origin: "/o"}).event(record).Header {
			family, _, _ := strings.Cut(name, "-")
			if family != "Ce" && family != "Event" && family != "Kafka" && name != "Content-Type" ||
				!httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(strings.Join(values, "")) {
				t.Errorf("got %q: %q", name, values)
			}
		}
	})
}
