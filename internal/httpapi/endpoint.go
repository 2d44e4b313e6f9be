package httpapi

import (
	"context"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/share"
	"github.com/fanline/fanline/internal/platform/tracing"
)

const (
	homePath   = "/v1/users/{user}/home"
	streamPath = homePath + "/stream"
	exportPath = "/v1/users/{user}/export"
)

// endpoint is one route, with what its operation says that it takes.
type endpoint struct {
	op      *huma.Operation
	pattern string
	handle  func(huma.Context)
	inputs
}

func (e *endpoint) isStream() bool { return e.op.Path == streamPath }
func (e *endpoint) isExport() bool { return e.op.Path == exportPath }
func (e *endpoint) isBatch() bool  { return e.op.MaxBodyBytes == maxBatchBytes }

// adapter is how huma registers routes, so none under /v1 can go unguarded.
type adapter struct{ *server }

// Handle implements huma.Adapter.
func (a adapter) Handle(op *huma.Operation, handle func(huma.Context)) {
	e := &endpoint{op: op, pattern: op.Method + " " + op.Path, handle: handle, inputs: inputsOf(op)}
	if strings.HasPrefix(op.Path, "/v1/") {
		a.HandleFunc(e.pattern, a.observed(e))
		return
	}
	a.HandleFunc(e.pattern, func(w http.ResponseWriter, r *http.Request) { handle(humago.NewContext(op, r, w)) })
}

type requestIDKey struct{}

// observed returns the endpoint's handler, with a request id, a span, metrics and a log line.
func (s *server) observed(e *endpoint) http.HandlerFunc {
	s.Metrics.Requests.WithLabelValues(e.pattern, "503")
	countOK := sync.OnceValue(func() prometheus.Counter { return s.Metrics.Requests.WithLabelValues(e.pattern, "200") })
	return func(w http.ResponseWriter, r *http.Request) {
		id := r.Header.Get("X-Request-Id")
		if id == "" || ids.CheckName("", id) != nil {
			id = strconv.FormatUint(rand.Uint64(), 36)
		}
		w.Header()["X-Request-Id"] = []string{id}
		ctx, span := tracing.Start(context.WithValue(r.Context(), requestIDKey{}, id), e.pattern, r.Header.Get("Traceparent"), trace.SpanKindServer)
		defer span.End()

		x := &exchange{ResponseWriter: w, status: http.StatusOK}
		defer x.release()
		s.guard(ctx, e, x, r)

		if span.IsRecording() {
			span.SetAttributes(attribute.Int("http.response.status_code", x.status))
		}
		if x.status == http.StatusOK {
			countOK().Inc()
		} else {
			s.Metrics.Requests.WithLabelValues(e.pattern, strconv.Itoa(x.status)).Inc()
		}
		if entry := s.Log.Check(zap.DebugLevel, "request"); entry != nil {
			entry.Write(zap.String("request_id", id), zap.String("route", e.pattern), zap.Int("status", x.status))
		}
	}
}

// exchange is a request's ResponseWriter, and what the request holds of the process's limits.
type exchange struct {
	http.ResponseWriter
	status int

	place           share.Hold   // among the open requests or streams
	body            []share.Hold // kept to the end, since a write's answer repeats its body
	turn, largeTurn share.Hold   // kept until the answer begins, since its pace is the client's
}

// exchangeOf returns the request and the exchange behind a guarded route's context.
func exchangeOf(hc huma.Context) (*http.Request, *exchange) {
	r, w := humago.Unwrap(hc)
	return r, w.(*exchange)
}

func (x *exchange) WriteHeader(status int) {
	x.status = status
	x.endTurn()
	x.ResponseWriter.WriteHeader(status)
}

func (x *exchange) Write(p []byte) (int, error) {
	x.endTurn()
	return x.ResponseWriter.Write(p)
}

func (x *exchange) Unwrap() http.ResponseWriter { return x.ResponseWriter }

func (x *exchange) endTurn() {
	x.turn.Release()
	x.largeTurn.Release()
}

func (x *exchange) release() {
	x.endTurn()
	x.place.Release()
	for i := range x.body {
		x.body[i].Release()
	}
}
