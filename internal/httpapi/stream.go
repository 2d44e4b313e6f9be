package httpapi

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/fanline/fanline/internal/feed/live"
	"github.com/fanline/fanline/internal/platform/share"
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
	return &huma.StreamResponse{Body: func(hc huma.Context) {
		r, x := exchangeOf(hc)
		stream, err := s.openStream(ctx, in.User, field, since)
		if err != nil {
			s.refuseStream(ctx, x, r, err)
			return
		}
		defer stream.Close()
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		defer context.AfterFunc(s.closing, cancel)()
		setStreamHeaders(x.Header())
		relay(ctx, stream, patientWriter{x})
	}}, nil
}

func (s *server) openStream(ctx context.Context, reader, field, since string) (*live.Stream, error) {
	turn, err := s.limits.turns.Take(ctx, share.HolderOf(ctx), 1)
	if err != nil {
		return nil, err
	}
	defer turn.Release()
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return s.Live.Stream(ctx, accessOf(ctx, reader), field, since)
}

func setStreamHeaders(header http.Header) {
	header.Set("Content-Type", "text/event-stream")
	header.Set("Cache-Control", "no-store")
	header.Set("X-Accel-Buffering", "no")
}

// refuseStream is refuse for a stream that could not be opened. EventSource gives up for good at any
// status but 200, so where trying again would help, it gets a stream that only says when to.
func (s *server) refuseStream(ctx context.Context, x *exchange, r *http.Request, err error) {
	problem := s.problem(ctx, err)
	status := problem.GetStatus()
	passing := status == http.StatusServiceUnavailable || status == http.StatusTooManyRequests
	reconnects := strings.Contains(r.Header.Get("Accept"), "text/event-stream") || r.Header.Get("Last-Event-ID") != ""
	if !passing || !reconnects {
		sendProblem(x, problem)
		return
	}
	setStreamHeaders(x.Header())
	// The jitter spreads the return of all those whom an outage has cut off.
	fmt.Fprintf(x, ": %s\nretry: %d\n\n", problem.Error(), 1000+rand.N(2000))
	x.status = status // for the metrics and the log
}

// relay ends at the first failure of either side. The client reconnects with its last id.
func relay(ctx context.Context, stream *live.Stream, w patientWriter) {
	for written := (time.Time{}); ; {
		events, err := stream.Next(ctx, keepAlive)
		if err != nil {
			return
		}
		for _, event := range events {
			if writeEvent(w, event) != nil {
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

func writeEvent(w io.Writer, event live.Event) error {
	if event.Reset {
		_, err := fmt.Fprintf(w, "event: reset\nid: %s\ndata: {}\n\n", event.Sync)
		return err
	}
	fmt.Fprintf(w, "event: post\nid: %s\ndata: ", event.Sync) // a failure fails the later writes too
	_ = event.Item.WriteJSON(w)
	_, err := io.WriteString(w, "\n\n")
	return err
}
