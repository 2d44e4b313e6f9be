package fanout

import (
	"context"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/fanline/fanline/internal/fanout/queue"
	"github.com/fanline/fanline/internal/platform/tracing"
	"github.com/fanline/fanline/internal/platform/wake"
)

// countEvery makes one command a second from a worker's two queues.
const countEvery = 2 * time.Second

// Work delivers a queue's jobs until ctx ends, and then finishes those it holds.
func (f *Fanout) Work(ctx context.Context, name queue.Name) error {
	d, log := f.NewDeliverer(name), f.deps.Log.With(zap.String("queue", string(name)))
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		return f.deps.Queues.Work(ctx, name, f.opts.WorkerSlots, func(ctx context.Context, task queue.Task) error { return d.run(ctx, task, log) }, log)
	})
	for wake.Sleep(ctx, countEvery, nil) {
		if n := d.uncounted.Swap(0); n > 0 {
			f.deps.Queues.CountDeliveries(ctx, name, n)
		}
	}
	return group.Wait()
}

// run delivers a task's jobs, under its trace if it has one.
func (d *Deliverer) run(ctx context.Context, task queue.Task, log *zap.Logger) error {
	jobs, err := ParseJobs(task.Payload)
	if err != nil {
		return err
	}
	span := trace.SpanFromContext(ctx) // records nothing
	if task.Trace != "" {
		_, span = tracing.Start(ctx, "append to timelines", task.Trace, trace.SpanKindConsumer)
		span.SetAttributes(attribute.String("queue", string(d.queue)), attribute.Stringer("post_id", jobs[0].Posts[0]))
		defer span.End()
	}
	if err = d.Deliver(ctx, jobs...); err != nil {
		span.SetStatus(codes.Error, err.Error())
		for _, job := range jobs {
			log.Warn("job failed", zap.Int64("chunk", job.Chunk), zap.Stringers("post_ids", job.Posts), zap.Error(err))
		}
	}
	return err
}
