package httpapi

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"

	"github.com/fanline/fanline/internal/feed"
)

// keepAlive is how often a quiet stream is written to, so that proxies leave it open.
const keepAlive = 15 * time.Second

func (s *server) streamRoute() {
	o := op(http.MethodGet, streamPath, "stream-home", "Follow the home feed as server-sent events")
	o.Description = "`post` events carry a post, and `reset` events say to reload the feed. Each event's id is a sync cursor."
	route(s, describe[string](s, o, "text/event-stream"), s.stream)
}

func (s *server) stream(ctx context.Context, in *struct {
	UserPath
	LastEventID string `header:"Last-Event-ID" doc:"A sync cursor to resume from; it wins over since"`
	Since       string `query:"since" doc:"A sync cursor to start from; the present by default"`
	AccessToken string `query:"access_token" doc:"A user token, for clients that cannot set headers"`
},
) (*huma.StreamResponse, error) {
	field, since := "since", in.Since
	if in.LastEventID != "" {
		field, since = "Last-Event-ID", in.LastEventID
	}
	opening, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stream, err := s.Feed.Stream(opening, in.User, field, since)
	return &huma.StreamResponse{Body: func(hc huma.Context) {
		defer stream.Close()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.closing, cancel)()
		_, w := humago.Unwrap(hc)
		w.Header().Set("Content-Type", "text/event-stream")
		w.Header().Set("Cache-Control", "no-store")
		w.Header().Set("X-Accel-Buffering", "no")
		relay(ctx, stream, patientWriter{w})
	}}, err
}

// relay ends at the first failure of either side. The client reconnects with its last id.
func relay(ctx context.Context, stream *feed.Stream, w patientWriter) {
	for written := (time.Time{}); ; {
		events, err := stream.Next(ctx, keepAlive)
		if err != nil {
			return
		}
		for _, event := range events {
			name, data := "reset", []byte("{}")
			if !event.Reset {
				name, data = "post", event.Item.AppendJSON(nil)
			}
			if _, err := fmt.Fprintf(w, "event: %s\nid: %s\ndata: %s\n\n", name, event.Sync, data); err != nil {
				return
			}
		}
		if len(events) == 0 {
			if time.Since(written) < keepAlive {
				continue
			}
			// An id without data moves the point of resumption and raises no event.
			_, _ = fmt.Fprintf(w, "id: %s\n\n", stream.Sync()) // Flush reports a failure
		}
		if written = time.Now(); http.NewResponseController(w.ResponseWriter).Flush() != nil {
			return
		}
	}
}

// patientWriter lets a response last as long as the client keeps reading it.
type patientWriter struct{ http.ResponseWriter }

func (w patientWriter) Write(p []byte) (int, error) {
	if err := http.NewResponseController(w.ResponseWriter).SetWriteDeadline(time.Now().Add(writeTimeout)); err != nil {
		return 0, err
	}
	return w.ResponseWriter.Write(p)
}
