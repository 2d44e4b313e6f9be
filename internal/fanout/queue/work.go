package queue

import (
	"context"
	"fmt"
	"time"

	"github.com/hibiken/asynq"
	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/platform/tracing"
)

// Handler runs a task, whose ID is left empty. If it fails, the task is archived.
type Handler func(context.Context, Task) error

// Work runs up to slots of a queue's tasks at once until ctx ends, and then finishes those it holds.
// Each queue has an asynq server of its own, because one server's queues share its slots.
func (q *Queues) Work(ctx context.Context, name Name, slots int, handle Handler, log *zap.Logger) error {
	client := newTakingClient(ctx, q.redis, name, slots)
	server := asynq.NewServerFromRedisClient(client, asynq.Config{
		Queues:            map[string]int{string(name): 1},
		Concurrency:       slots,
		TaskCheckInterval: 10 * time.Microsecond, // the client does the waiting
		ShutdownTimeout:   taskTimeout,
		Logger:            log.Sugar(),
		LogLevel:          asynq.ErrorLevel,
	})
	mux := asynq.NewServeMux()
	mux.HandleFunc(TaskType, func(ctx context.Context, task *asynq.Task) error {
		return handle(ctx, Task{Payload: task.Payload(), Trace: task.Headers()[tracing.Header]})
	})
	if err := server.Start(mux); err != nil {
		return fmt.Errorf("start on %s: %w", name, err)
	}
	<-ctx.Done()
	select {
	case <-client.emptied:
	case <-time.After(taskTimeout): // asynq has stopped asking; any task still held here is re-driven
	}
	server.Shutdown()
	return nil
}
