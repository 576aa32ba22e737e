// Package otlp receives traces as an OpenTelemetry collector does, over gRPC and HTTP on one port.
package otlp

import (
	"context"
	"encoding/hex"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	traces "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"rouse.dev/rouse/internal/testenv"
)

// A Receiver keeps every span.
type Receiver struct {
	collector.UnimplementedTraceServiceServer
	// URL has no path.
	URL string

	mu    sync.Mutex
	spans []*traces.Span
}

// Start listens on an address of this machine until the test ends.
func Start(t testing.TB, host string) *Receiver {
	listener, err := net.Listen("tcp", host+":0")
	testenv.Must(t, err)
	r, rpc, mux := &Receiver{URL: "http://" + listener.Addr().String()}, grpc.NewServer(), http.NewServeMux()
	collector.RegisterTraceServiceServer(rpc, r)
	mux.Handle("/", rpc)
	mux.HandleFunc("POST /v1/traces", func(w http.ResponseWriter, req *http.Request) {
		var request collector.ExportTraceServiceRequest
		if body, err := io.ReadAll(req.Body); err != nil || proto.Unmarshal(body, &request) != nil {
			w.WriteHeader(http.StatusBadRequest)
		}
		_, _ = r.Export(req.Context(), &request)
	})
	server := &http.Server{Handler: mux, Protocols: new(http.Protocols)}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return r
}

// Export implements the gRPC service.
func (r *Receiver) Export(_ context.Context, request *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, resource := range request.ResourceSpans {
		for _, scope := range resource.ScopeSpans {
			r.spans = append(r.spans, scope.Spans...)
		}
	}
	return new(collector.ExportTraceServiceResponse), nil
}

// Trace returns the spans that have come of a trace, by name.
func (r *Receiver) Trace(id string) map[string]*traces.Span {
	r.mu.Lock()
	defer r.mu.Unlock()
	found := map[string]*traces.Span{}
	for _, span := range r.spans {
		if hex.EncodeToString(span.TraceId) == id {
			found[span.Name] = span
		}
	}
	return found
}

// Await returns a trace once it has a span of that name.
func (r *Receiver) Await(t testing.TB, id, name string) map[string]*traces.Span {
	t.Helper()
	testenv.Eventually(t, func() error {
		if r.Trace(id)[name] == nil {
			return fmt.Errorf("the trace has no span %s among %v", name, r.Trace(id))
		}
		return nil
	})
	return r.Trace(id)
}
