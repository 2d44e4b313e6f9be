package fanout

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/tracing"
)

// Work takes jobs from the deliverer's queue until ctx ends, then finishes those it holds.
// Each queue has an asynq server of its own, because one server's queues share its slots.
func Work(ctx context.Context, d *Deliverer, rdb redis.UniversalClient, concurrency int, log *zap.Logger) error {
	log = log.With(zap.String("queue", string(d.queue)))
	client := &patientClient{UniversalClient: rdb, pending: fmt.Sprintf("asynq:{%s}:pending", d.queue), stop: ctx.Done()}
	server := asynq.NewServerFromRedisClient(client, asynq.Config{
		Queues:            map[string]int{string(d.queue): 1},
		Concurrency:       concurrency,
		TaskCheckInterval: 10 * time.Microsecond, // patientClient does the waiting
		ShutdownTimeout:   2 * deliveryTimeout,
		Logger:            log.Sugar(),
		LogLevel:          asynq.ErrorLevel,
	})
	mux := asynq.NewServeMux()
	mux.HandleFunc(TaskType, func(ctx context.Context, task *asynq.Task) error {
		jobs, err := ParseJobs(task.Payload())
		if err != nil {
			return err
		}
		if parent := task.Headers()[tracing.Header]; parent != "" {
			_, span := tracing.Start(ctx, "append to timelines", parent, trace.SpanKindConsumer)
			span.SetAttributes(attribute.String("queue", string(d.queue)), attribute.Stringer("post_id", jobs[0].Posts[0]))
			defer func() {
				if err != nil {
					span.SetStatus(codes.Error, err.Error())
				}
				span.End()
			}()
		}
		if err = d.Deliver(ctx, jobs...); err != nil {
			for _, job := range jobs {
				log.Warn("job failed", zap.Int64("chunk", job.Chunk), zap.Stringers("post_ids", job.Posts), zap.Error(err))
			}
		}
		return err
	})
	if err := server.Start(mux); err != nil {
		return fmt.Errorf("start on %s: %w", d.queue, err)
	}
	d.tally(ctx, rdb) // until ctx ends
	server.Shutdown()
	return nil
}

const backoff = 200 * time.Millisecond

// patientClient makes asynq's dequeue wait for a job. asynq only polls, which is either slow or
// costly, and it spins when Redis fails.
type patientClient struct {
	redis.UniversalClient
	pending string // the key of the queue's list, which only the dequeue script takes first
	stop    <-chan struct{}
}

func (c *patientClient) EvalSha(ctx context.Context, sha string, keys []string, args ...any) *redis.Cmd {
	cmd := c.UniversalClient.EvalSha(ctx, sha, keys, args...)
	if len(keys) != 4 || keys[0] != c.pending || redis.HasErrorPrefix(cmd.Err(), "NOSCRIPT") {
		return cmd
	}
	if errors.Is(cmd.Err(), redis.Nil) {
		var ready bool
		if !c.wait(func() { ready = c.awaitJob(ctx) }) || !ready {
			return cmd
		}
		cmd = c.UniversalClient.EvalSha(ctx, sha, keys, args...)
		if errors.Is(cmd.Err(), redis.Nil) && c.Exists(ctx, keys[1]).Val() == 0 {
			return cmd // another worker took it
		}
	}
	if cmd.Err() != nil { // Redis is failing, or the queue is paused
		c.wait(func() { time.Sleep(backoff) })
	}
	return cmd
}

// awaitJob blocks until the queue holds a job, or for a second. Moving the list's last job onto
// its own end changes nothing.
func (c *patientClient) awaitJob(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second) // the client would wait 11 s on a dead link
	defer cancel()
	err := c.BLMove(ctx, c.pending, c.pending, "RIGHT", "RIGHT", time.Second).Err()
	if err != nil && !errors.Is(err, redis.Nil) {
		time.Sleep(backoff)
	}
	return err == nil
}

// wait reports whether block returned before shutdown began.
func (c *patientClient) wait(block func()) bool {
	done := make(chan struct{})
	go func() {
		defer close(done)
		block()
	}()
	select {
	case <-done:
		return true
	case <-c.stop:
		return false
	}
}
