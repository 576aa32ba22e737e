package kafka

import (
	"fmt"
	"mime"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/net/http/httpguts"

	"rouse.dev/rouse/internal/event"
)

// A record's headers are passed on while a call has fewer headers and bytes of them than these. Python
// takes 100 headers and Node.js 16 KiB, and the gateway has some to add.
const maxHeaders, maxHeaderBytes = 64, 8 << 10

var (
	headerName    = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,128}$`)
	attributeName = regexp.MustCompile(`^ce_[a-z0-9]+$`)
	// dashes are all that every runtime keeps in a header's name.
	dashes = strings.NewReplacer(".", "-", "_", "-")
)

func (s Source) event(record *kgo.Record) *event.Event {
	r := event.Record{
		Namespace: "kafkatriggers.kubeless.io", Type: "dev.rouse.kafka.record", Source: s.Origin, Data: record.Value,
		// The time tells apart the records of a topic that has been made again.
		ID: fmt.Sprintf("%s-%d-%d-%d", s.Topic, record.Partition, record.Offset, max(0, record.Timestamp.UnixMilli())),
		Extensions: map[string]string{
			"topic": s.Topic, "key": string(record.Key),
			"partition": strconv.Itoa(int(record.Partition)), "offset": strconv.FormatInt(record.Offset, 10),
		},
	}
	if record.Timestamp.UnixMilli() > 0 && record.Timestamp.Year() <= 9999 {
		r.Time = record.Timestamp
	}
	last := func(name string) (value string) {
		for _, header := range record.Headers {
			if strings.EqualFold(header.Key, name) {
				value = string(header.Value)
			}
		}
		return value
	}
	if text := last("content-type"); len(text) <= 256 && strings.Contains(text, "/") && httpguts.ValidHeaderFieldValue(text) {
		if _, _, err := mime.ParseMediaType(text); err == nil {
			r.ContentType = text
		}
	}
	cloud := last("ce_specversion") == "1.0" && last("ce_id") != "" && last("ce_source") != "" && last("ce_type") != ""
	if cloud {
		r.ID, r.Source, r.Type, r.Subject = last("ce_id"), last("ce_source"), last("ce_type"), last("ce_subject")
		if at, err := time.Parse(time.RFC3339Nano, last("ce_time")); err == nil {
			r.Time = at
		}
	}
	e := r.Event()
	passOn(record.Headers, e, cloud)
	return e
}

// passOn gives headers a prefix, so that a producer can set none that means something to Rouse or to HTTP.
func passOn(headers []kgo.RecordHeader, e *event.Event, cloud bool) {
	if len(headers) == 0 {
		return
	}
	count, bytes, omitted := len(e.Header), 0, 0
	for name, values := range e.Header {
		bytes += len(name) + len(values[0])
	}
	for _, header := range headers {
		if !headerName.MatchString(header.Key) || len(header.Value) > maxHeaderBytes {
			omitted++
			continue
		}
		name, value := "Kafka-Header-"+dashes.Replace(header.Key), event.Escape(string(header.Value))
		if cloud && attributeName.MatchString(header.Key) {
			if name = dashes.Replace(header.Key); e.Header.Get(name) != "" {
				continue
			}
		}
		if count == maxHeaders || bytes+len(name)+len(value) > maxHeaderBytes {
			omitted++
			continue
		}
		count, bytes = count+1, bytes+len(name)+len(value)
		e.Header.Add(name, value)
	}
	if omitted > 0 {
		e.Header.Set("Kafka-Headers-Omitted", strconv.Itoa(omitted))
	}
}
