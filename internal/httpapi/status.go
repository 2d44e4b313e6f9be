package httpapi

import (
	"context"
	"net/http"

	"github.com/fanline/fanline/internal/fanout"
)

// Status is the state of the whole system.
type Status struct {
	PendingPosts    int64            `json:"pending_posts" doc:"0 only when every accepted post is delivered"`
	OldestPendingMS int64            `json:"oldest_pending_ms"`
	PendingErasures int64            `json:"pending_erasures"`
	Queues          []fanout.Backlog `json:"queues" nullable:"false"`
	RedisUp         bool             `json:"redis_up" doc:"Whether the answering process can use the timelines' Redis"`
	RedisError      string           `json:"redis_error,omitzero" required:"false" doc:"Why it cannot"`
	Version         string           `json:"version"`
}

// Status reads the backlog from Postgres.
func (d *Deps) Status(ctx context.Context) (status Status, err error) {
	status = Status{RedisUp: true, Version: d.Version}
	if reason := d.Timelines.Distrust(); reason != nil {
		status.RedisUp, status.RedisError = false, reason.Error()
	}
	if status.Queues, err = fanout.Backlogs(ctx, d.DB); err != nil {
		return status, err
	}
	for _, queue := range status.Queues {
		status.PendingPosts += queue.PendingPosts
		status.OldestPendingMS = max(status.OldestPendingMS, queue.OldestPendingMS)
	}
	status.PendingErasures, err = d.Eraser.Pending(ctx)
	return status, err
}

func (s *server) statusRoute() {
	route(s, op(http.MethodGet, "/v1/status", "get-status", "See what is still owed"), func(ctx context.Context, _ *struct{}) (*reply[Status], error) {
		status, err := s.Status(ctx)
		return &reply[Status]{status}, err
	})
}
