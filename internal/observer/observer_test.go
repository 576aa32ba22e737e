package observer

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"rouse.dev/rouse/internal/backend"
	"rouse.dev/rouse/internal/gateway"
	"rouse.dev/rouse/internal/measure"
	"rouse.dev/rouse/internal/pool"
	"rouse.dev/rouse/internal/testenv"
	"rouse.dev/rouse/internal/testenv/otlp"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const traceID = "0af7651916cd43dd8448eb211c80319c"

var served = gateway.Outcome{
	Request:  measure.Request{Status: 200, Sent: true, Queued: 2 * time.Millisecond, Depth: backend.Frozen, Wake: time.Millisecond},
	Revision: pool.Key{Namespace: "shop", Name: "cart-00001"}, Service: "cart", Bytes: 5, Client: "192.0.2.1",
}

// pass plays the gateway, and returns the header that the program would get.
func pass(o *Observer, target string, headers ...string) http.Header {
	r := httptest.NewRequest(http.MethodGet, target, nil)
	for i := 0; i < len(headers); i += 2 {
		r.Header.Set(headers[i], headers[i+1])
	}
	if w := o.Watch(r); w != nil {
		w.Sending(r.Header, &pool.Start{From: backend.Frozen})
		w.Ended(served)
	}
	return r.Header
}

func TestALineIsOneBoundedObjectWithNoQuery(t *testing.T) {
	var log bytes.Buffer
	o := New(&log)
	pass(o, "/before")
	o.Configure(measure.Exports{RequestLog: true})
	pass(o, "/a%0Ab?token=secret", "User-Agent", "\"}\n\xff"+strings.Repeat("é", 5000))
	o.Close()
	var got line
	testenv.Must(t, json.Unmarshal(log.Bytes(), &got))
	if got.Path != "/a%0Ab" || got.Service != "cart" || got.Wake != "frozen" || got.QueueSeconds != 0.002 || got.Time.IsZero() ||
		len(got.UserAgent) > longestText+6 || bytes.Count(log.Bytes(), []byte("\n")) != 1 || strings.Contains(log.String(), "secret") {
		t.Errorf("the log is %s", &log)
	}
}

func TestAStuckLogHoldsUpNoRequest(t *testing.T) {
	reader, writer := io.Pipe()
	o := New(writer)
	o.Configure(measure.Exports{RequestLog: true})
	const requests = 2 * queuedLines
	for range requests {
		pass(o, "/")
	}
	if o.DroppedLines() == 0 {
		t.Error("the queue has no bound")
	}
	_ = reader.CloseWithError(errors.New("the disk is full"))
	o.Close()
	<-o.log.done
	if o.DroppedLines() != requests {
		t.Errorf("%d of %d lines count as dropped", o.DroppedLines(), requests)
	}
}

func TestBothProtocolsCarryATraceAndTheClientsChoiceCounts(t *testing.T) {
	for protocol, path := range map[string]string{measure.OTLPOverHTTP: "/v1/traces", measure.OTLPOverGRPC: ""} {
		receiver, o := otlp.Start(t, "127.0.0.1"), New(io.Discard)
		o.Configure(measure.Exports{Traces: measure.Traces{Protocol: protocol, Endpoint: receiver.URL + path}})
		long := strings.Repeat("x", 200)
		unsampled := pass(o, "/").Get("Traceparent")
		passed := pass(o, "/\xff", "Traceparent", "00-"+traceID+"-b7ad6b7169203331-01", "Tracestate", "a="+long+",b="+long+",c="+long).Get("Traceparent")
		spans := receiver.Await(t, traceID, "cart")
		o.Close()
		if len(spans) != 4 || spans["cart"].TraceState != "" || !bytes.Equal(spans["wake"].ParentSpanId, spans["queue"].SpanId) || !bytes.Equal(spans["instance"].ParentSpanId, spans["cart"].SpanId) {
			t.Errorf("%s: the spans are %v", protocol, spans)
		}
		if !strings.HasPrefix(passed, "00-"+traceID) || !strings.HasSuffix(unsampled, "-00") || len(receiver.Trace(unsampled[3:35])) > 0 {
			t.Errorf("%s: programs got %q and %q", protocol, passed, unsampled)
		}
	}
}
