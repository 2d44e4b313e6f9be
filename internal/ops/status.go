package ops

import (
	"context"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/fanline/fanline/internal/fanout"
	"github.com/fanline/fanline/internal/fanout/queue"
	"github.com/fanline/fanline/internal/platform/pg"
)

// Status is what is still owed. It comes from Postgres and this process alone, so it is cheap to poll.
type Status struct {
	PendingPosts    int64              `json:"pending_posts" doc:"0 only when every accepted post is delivered"`
	OldestPendingMS int64              `json:"oldest_pending_ms"`
	PendingErasures int64              `json:"pending_erasures"`
	Queues          []fanout.Backlog   `json:"queues" nullable:"false"`
	RedisUp         bool               `json:"redis_up" doc:"Whether the answering process can use the timelines' Redis"`
	RedisError      string             `json:"redis_error,omitzero" required:"false" doc:"Why it cannot"`
	Standbys        []pg.StandbyStatus `json:"standbys" nullable:"false" doc:"The Postgres standbys, as the answering process last found them"`
	Version         string             `json:"version"`
}

// Status reads the backlog.
func (o *Ops) Status(ctx context.Context) (status Status, err error) {
	status = Status{RedisUp: true, Standbys: o.Standbys.Status(), Version: o.Version}
	if reason := o.Timelines.Distrust(); reason != nil {
		status.RedisUp, status.RedisError = false, reason.Error()
	}
	if status.Queues, err = o.Fanout.Backlogs(ctx); err != nil {
		return status, err
	}
	for _, backlog := range status.Queues {
		status.PendingPosts += backlog.PendingPosts
		status.OldestPendingMS = max(status.OldestPendingMS, backlog.OldestPendingMS)
	}
	status.PendingErasures, err = o.Graph.CountHidden(ctx)
	return status, err
}

// Measure puts the Status into this process's gauges, which therefore keep rising with every worker down.
func (o *Ops) Measure(ctx context.Context) error {
	status, err := o.Status(ctx)
	if err != nil {
		return err
	}
	for _, b := range status.Queues {
		name := string(b.Queue)
		o.Metrics.PendingPosts.WithLabelValues(name).Set(float64(b.PendingPosts))
		o.Metrics.OldestPending.WithLabelValues(name).Set(float64(b.OldestPendingMS) / 1000)
		o.Metrics.OpenChunks.WithLabelValues(name).Set(float64(b.OpenChunks))
		o.Metrics.FailingChunks.WithLabelValues(name).Set(float64(b.FailingChunks))
	}
	o.Metrics.PendingErasures.Set(float64(status.PendingErasures))
	return nil
}

// Overview is the Status, and what else an operator looks at first.
type Overview struct {
	Status
	queue.Fleet
	RedisUsedBytes  int64    `json:"redis_used_bytes"`
	RedisFill       float64  `json:"redis_fill"`     // the share of maxmemory on the fullest primary; 0 without a limit
	QueueRedisUp    bool     `json:"queue_redis_up"` // it answers, and takes writes
	QueueRedisFull  bool     `json:"queue_redis_full"`
	QueueRedisError string   `json:"queue_redis_error,omitzero"`
	Authors         []Author `json:"authors"`
}

// Overview needs only Postgres. Trouble with either Redis is part of the answer.
func (o *Ops) Overview(ctx context.Context) (v Overview, err error) {
	var parts errgroup.Group
	var redisErr, queueErr error
	parts.Go(func() (err error) {
		if v.Status, err = o.Status(ctx); err == nil {
			v.Authors, err = o.notableAuthors(ctx)
		}
		return err
	})
	parts.Go(func() error {
		memory, err := o.Timelines.Memory(ctx)
		v.RedisUsedBytes, v.RedisFill, redisErr = memory.Used, memory.Fill, err
		return nil
	})
	v.Fleet, queueErr = o.Queues.Fleet(ctx)
	err = parts.Wait()
	if v.RedisUp && redisErr != nil {
		v.RedisUp, v.RedisError = false, redisErr.Error()
	}
	v.QueueRedisUp = queueErr == nil
	if queueErr != nil {
		v.QueueRedisFull, v.QueueRedisError = redis.IsOOMError(queueErr), queueErr.Error()
	}
	return v, err
}
