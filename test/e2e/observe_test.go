//go:build linux

package e2e

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rouse.dev/rouse/internal/testenv/otlp"
)

// requestLog returns what the gateways have logged.
func (u *user) requestLog() string {
	if onCluster {
		return u.run("kubectl", "-n", "knative-serving", "logs", "--tail=-1", "-l", "app.kubernetes.io/component=gateway")
	}
	text, _ := os.ReadFile(filepath.Join(u.data(), "requests", "requests.log"))
	return string(text)
}

func TestOneTraceGoesFromTheClientToTheInstanceAndIntoTheRequestLog(t *testing.T) {
	u := soleUser(t)
	receiver := otlp.Start(t, testsAddress)
	u.configure("config-observability", "tracing-protocol", "http/protobuf", "tracing-endpoint", receiver.URL, "tracing-sampling-rate", "0", "logging.enable-request-log", "true")
	u.apply(ksvc("shop", "{"+drowsy+", spec: {containers: [{image: APP}]}}"))
	u.untilReplicas("shop-00001", 0)

	const trace, clientSpan = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
	passed := u.get("shop", "/header?name=traceparent", "Traceparent", "00-"+trace+"-"+clientSpan+"-01")
	spans := receiver.Await(t, trace, "shop")
	if len(spans) != 4 {
		t.Fatalf("the trace is %v", spans)
	}
	request, queue, wake, instance := spans["shop"], spans["queue"], spans["wake"], spans["instance"]
	equal(t, "what the program got", passed, "00-"+trace+"-"+hex.EncodeToString(instance.SpanId)+"-01")
	equal(t, "the parents", fmt.Sprintf("%x %x %x %x", request.ParentSpanId, queue.ParentSpanId, wake.ParentSpanId, instance.ParentSpanId),
		fmt.Sprintf("%s %x %x %x", clientSpan, request.SpanId, queue.SpanId, request.SpanId))
	if wake.EndTimeUnixNano <= wake.StartTimeUnixNano || wake.EndTimeUnixNano > queue.EndTimeUnixNano || queue.EndTimeUnixNano > instance.StartTimeUnixNano {
		t.Errorf("the spans are out of order: %v", spans)
	}

	u.until("the request is logged", func() bool { return strings.Contains(u.requestLog(), trace) })
	for line := range strings.Lines(u.requestLog()) {
		var logged map[string]any
		if strings.Contains(line, trace) {
			u.must(json.Unmarshal([]byte(line), &logged))
			equal(t, "the line", fmt.Sprintln(logged["namespace"], logged["revision"], logged["path"], logged["status"], logged["wake"]),
				fmt.Sprintln("default shop-00001 /header 200", wake.Attributes[0].Value.GetStringValue()))
		}
	}
}
