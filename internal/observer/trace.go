package observer

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"golang.org/x/time/rate"

	"rouse.dev/rouse/internal/measure"
	"rouse.dev/rouse/internal/pool"
)

// At most queuedSpans wait for the receiver, each for at most exportEvery if that keeps up.
const queuedSpans, exportEvery = 8192, time.Second

// longestState is as much of a tracestate as W3C asks to be kept. Each span has a copy, and a receiver refuses a large batch whole.
const longestState = 512

// quietenErrors keeps a receiver that is away from filling the log. The library has one handler for the process.
var quietenErrors = sync.OnceFunc(func() {
	complain := rate.Sometimes{Interval: 10 * time.Minute}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) {
		complain.Do(func() { slog.Warn("dropping traces: check tracing-endpoint in config-observability", "error", err) })
	}))
})

type tracer struct {
	trace.Tracer
	provider *sdk.TracerProvider
}

// newTracer returns nil for no traces. It makes no connection yet.
func newTracer(to measure.Traces) (_ *tracer, err error) {
	var exporter sdk.SpanExporter
	switch to.Protocol {
	case measure.OTLPOverHTTP:
		exporter, err = otlptracehttp.New(context.Background(), otlptracehttp.WithEndpointURL(to.Endpoint))
	case measure.OTLPOverGRPC:
		exporter, err = otlptracegrpc.New(context.Background(), otlptracegrpc.WithEndpointURL(to.Endpoint))
	default:
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	quietenErrors()
	own, _ := resource.Merge(resource.NewSchemaless(attribute.String("service.name", "rouse-gateway")), resource.Environment())
	provider := sdk.NewTracerProvider(sdk.WithResource(own), sdk.WithSampler(sdk.ParentBased(sdk.TraceIDRatioBased(to.Rate))),
		sdk.WithBatcher(exporter, sdk.WithMaxQueueSize(queuedSpans), sdk.WithBatchTimeout(exportEvery)))
	return &tracer{provider.Tracer("rouse.dev/rouse"), provider}, nil
}

// A requestTrace is the span of a request, and under it those of its wait and of its call to an instance.
type requestTrace struct {
	tracer *tracer
	ctx    context.Context // has the request's span
	// waiting is since when it has had no slot.
	waiting time.Time
	call    trace.Span // nil until it has had one
}

func (t *tracer) begin(r *http.Request, about *line) *requestTrace {
	carried := propagation.MapCarrier{"traceparent": r.Header.Get("Traceparent")}
	if state := r.Header.Get("Tracestate"); len(state) <= longestState {
		carried["tracestate"] = state
	}
	parent := propagation.TraceContext{}.Extract(context.Background(), carried)
	ctx, span := t.Start(parent, "request", trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(about.Time))
	if span.IsRecording() {
		about.TraceID = span.SpanContext().TraceID().String()
	}
	return &requestTrace{tracer: t, ctx: ctx, waiting: about.Time}
}

func (t *requestTrace) sending(header http.Header, start *pool.Start) {
	if t.call != nil {
		t.call.SetStatus(codes.Error, "the instance did not take the request")
		t.call.End(trace.WithTimestamp(t.waiting))
	}
	t.endWait(start)
	ctx, call := t.tracer.Start(t.ctx, "instance", trace.WithSpanKind(trace.SpanKindClient), trace.WithTimestamp(t.waiting))
	t.call = call
	propagation.TraceContext{}.Inject(ctx, propagation.HeaderCarrier(header))
}

func (t *requestTrace) endWait(start *pool.Start) {
	now := time.Now()
	ctx, queue := t.tracer.Start(t.ctx, "queue", trace.WithTimestamp(t.waiting))
	if start != nil {
		_, wake := t.tracer.Start(ctx, "wake", trace.WithTimestamp(t.waiting), trace.WithAttributes(attribute.String("rouse.wake.depth", string(start.From))))
		wake.End(trace.WithTimestamp(t.waiting.Add(start.Wait)))
	}
	queue.End(trace.WithTimestamp(now))
	t.waiting = now
}

func (t *requestTrace) end(about *line) {
	span := trace.SpanFromContext(t.ctx)
	if !span.IsRecording() {
		return
	}
	if t.call != nil {
		t.call.End()
	} else if about.Revision != "" {
		t.endWait(nil)
	}
	span.SetAttributes(
		attribute.String("http.request.method", about.Method), attribute.String("server.address", about.Host), attribute.String("url.path", about.Path),
		attribute.String("client.address", about.Client), attribute.Int("http.response.status_code", about.Status))
	if about.Revision != "" {
		span.SetAttributes(attribute.String("k8s.namespace.name", about.Namespace), attribute.String("kn.service.name", about.Service),
			attribute.String("kn.revision.name", about.Revision))
	}
	if measure.Status(about.Status).IsError() {
		span.SetStatus(codes.Error, "")
	}
	span.SetName(cmp.Or(about.Service, "request"))
	span.End()
}
