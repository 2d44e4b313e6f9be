// Package tracing carries a post's OpenTelemetry trace from its request to its appends.
// It does nothing until a tracer provider is installed.
package tracing

import (
	"context"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// Header is the W3C header that holds a parent.
const Header = "traceparent"

var tracer = otel.Tracer("fanline")

// Parent returns the sampled span in ctx in a form that can be stored, or "".
func Parent(ctx context.Context) string {
	if !trace.SpanFromContext(ctx).IsRecording() {
		return ""
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[Header]
}

// Start begins a span under a parent from Parent or a request's header, or a new trace if that is "".
func Start(ctx context.Context, name, parent string, kind trace.SpanKind) (context.Context, trace.Span) {
	if parent != "" {
		ctx = propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{Header: parent})
	}
	return tracer.Start(ctx, name, trace.WithSpanKind(kind))
}
