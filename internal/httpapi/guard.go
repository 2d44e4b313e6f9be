package httpapi

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/tracing"
)

const (
	maxBodyBytes  = 1 << 20 // room for the largest post with every character escaped
	maxBatchBytes = 16 << 20
	maxBatch      = 1000
	maxRequests   = 4096

	requestTimeout = 5 * time.Second
	batchTimeout   = 15 * time.Second
	// writeTimeout is how long a client may leave a response unread.
	writeTimeout = 10 * time.Second

	homePath   = "/v1/users/{user}/home"
	streamPath = homePath + "/stream"
	exportPath = "/v1/users/{user}/export"
)

type requestIDKey struct{}

// HandleFunc is how huma registers routes, so none under /v1 can go unguarded.
func (s *server) HandleFunc(pattern string, handle func(http.ResponseWriter, *http.Request)) {
	if !strings.Contains(pattern, " /v1/") {
		s.ServeMux.HandleFunc(pattern, handle)
		return
	}
	s.Metrics.Requests.WithLabelValues(pattern, "503")
	countOK := sync.OnceValue(func() prometheus.Counter { return s.Metrics.Requests.WithLabelValues(pattern, "200") })
	s.ServeMux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		id := r.Header.Get("X-Request-Id")
		if id == "" || ids.CheckName("", id) != nil {
			id = strconv.FormatUint(rand.Uint64(), 36)
		}
		w.Header()["X-Request-Id"] = []string{id}
		ctx, span := tracing.Start(context.WithValue(r.Context(), requestIDKey{}, id), pattern, r.Header.Get("Traceparent"), trace.SpanKindServer)
		defer span.End()

		recorder := &statusRecorder{ResponseWriter: w, status: http.StatusOK}
		s.guard(ctx, recorder, r, handle)

		if span.IsRecording() {
			span.SetAttributes(attribute.Int("http.response.status_code", recorder.status))
		}
		if recorder.status == http.StatusOK {
			countOK().Inc()
		} else {
			s.Metrics.Requests.WithLabelValues(pattern, strconv.Itoa(recorder.status)).Inc()
		}
		if entry := s.Log.Check(zap.DebugLevel, "request"); entry != nil {
			entry.Write(zap.String("request_id", id), zap.String("route", pattern), zap.Int("status", recorder.status))
		}
	})
}

// guard lets a request through if it is authorised, well named, and there is room for it.
func (s *server) guard(ctx context.Context, w http.ResponseWriter, r *http.Request, handle http.HandlerFunc) {
	s.allowOrigin(w, r, r.Pattern)
	var badName error
	for _, field := range []string{"user", "author", "other", "external_id"} {
		if name := r.PathValue(field); name == slashStandIn {
			r.SetPathValue(field, "/")
		} else if name != "" && badName == nil {
			badName = ids.CheckName(field, name)
		}
	}
	expires, ok := s.authorise(w, r)
	if !ok {
		return
	}
	if badName != nil {
		writeProblem(w, http.StatusUnprocessableEntity, badName.Error())
		return
	}
	if r.ContentLength > maxBatchBytes {
		writeProblem(w, http.StatusRequestEntityTooLarge, fmt.Sprintf("the body exceeds %d bytes; send smaller batches", maxBatchBytes))
		return
	}

	open, limit, deadline := &s.requests, maxRequests, time.Now().Add(requestTimeout)
	switch {
	case strings.HasSuffix(r.Pattern, streamPath):
		open, limit, deadline = &s.streams, s.Config.MaxStreams, expires
	case strings.HasSuffix(r.Pattern, exportPath):
		deadline = time.Time{}
	case r.ContentLength < 0 || r.ContentLength > 16<<10:
		deadline = time.Now().Add(batchTimeout)
	}
	if !deadline.IsZero() {
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	defer open.Add(-1)
	if open.Add(1) > int64(limit) {
		writeProblem(w, http.StatusServiceUnavailable, "this process is at its limit of open requests; try again shortly")
		return
	}
	if size := r.ContentLength; size != 0 {
		if size < 0 {
			size = maxBodyBytes
		}
		if s.bodyBytes.Acquire(ctx, size) != nil {
			writeProblem(w, http.StatusServiceUnavailable, "too many large requests are under way; try again shortly")
			return
		}
		defer s.bodyBytes.Release(size)
		r.Header["Content-Type"] = jsonContentType // the only format, whatever curl -d claims
	}
	handle(w, r.WithContext(ctx))
}

type statusRecorder struct {
	http.ResponseWriter
	status int
}

func (r *statusRecorder) WriteHeader(status int) {
	r.status = status
	r.ResponseWriter.WriteHeader(status)
}

func (r *statusRecorder) Unwrap() http.ResponseWriter { return r.ResponseWriter }
