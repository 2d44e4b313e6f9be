package fanout

import (
	"context"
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
	client := newTakingClient(ctx, rdb, d.queue, concurrency)
	server := asynq.NewServerFromRedisClient(client, asynq.Config{
		Queues:            map[string]int{string(d.queue): 1},
		Concurrency:       concurrency,
		TaskCheckInterval: 10 * time.Microsecond, // the client does the waiting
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
	<-client.emptied
	server.Shutdown()
	return nil
}
