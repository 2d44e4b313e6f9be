// Package queue carries tasks from dispatchers to workers. It is the only package that uses asynq.
//
// The queue is only a messenger. A task is never retried here, and may be lost, since Postgres
// holds what is owed.
//
// Where asynq's API is too slow or too fragile, this package relies on how asynq works inside.
// internals.go lists all of that, and contract_test.go checks each point against the real library.
package queue

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"github.com/fanline/fanline/internal/platform/redisconn"
	"github.com/fanline/fanline/internal/platform/tracing"
)

// Name is the name of a queue.
type Name string

// The queues. Each has its own dispatcher and worker slots, so neither waits for the other.
const (
	Small Name = "fanout-small"
	Large Name = "fanout-large"
)

// Names lists every queue.
var Names = []Name{Small, Large}

// TaskType names the task and the version of its payload.
const TaskType = "fanout:chunk:v1"

// taskTimeout is how long a task may run, and how long a stopping worker waits for those it holds.
const taskTimeout = 10 * time.Second

// Task is one message.
type Task struct {
	ID      string // distinct within its queue
	Payload []byte
	Trace   string // the W3C trace parent, if it has one
}

// Queues is the Redis that holds them.
type Queues struct {
	redis     *redisconn.Client
	client    *asynq.Client
	inspector *asynq.Inspector
}

// New returns the Queues in rdb.
func New(rdb *redisconn.Client) *Queues {
	return &Queues{
		redis:     rdb,
		client:    asynq.NewClientFromRedisClient(redisconn.Share(rdb)), // asynq has no batch enqueue
		inspector: asynq.NewInspectorFromRedisClient(rdb),
	}
}

// Lease returns a new handle on the lease of the queues' Redis.
func (q *Queues) Lease() *redisconn.Lease { return redisconn.NewLease(q.redis, leaseKey) }

// Enqueue adds a task. Concurrent calls share a round trip.
func (q *Queues) Enqueue(ctx context.Context, name Name, task Task) error {
	var headers map[string]string
	if task.Trace != "" {
		headers = map[string]string{tracing.Header: task.Trace}
	}
	_, err := q.client.EnqueueContext(ctx, asynq.NewTaskWithHeaders(TaskType, task.Payload, headers,
		asynq.Queue(string(name)), asynq.TaskID(task.ID), asynq.MaxRetry(0), asynq.Timeout(taskTimeout)))
	if err != nil && !errors.Is(err, asynq.ErrTaskIDConflict) { // a conflict is the Redis client's own retry
		return fmt.Errorf("enqueue: %w", err)
	}
	return nil
}

// Forget removes a task that failed, if there is one.
func (q *Queues) Forget(name Name, id string) {
	_ = q.inspector.DeleteTask(string(name), id) // usually there is none, and asynq trims its archive anyway
}

// Register lists the queue for asynqmon. asynq does that only once per client, so after a flush it
// would stay hidden.
func (q *Queues) Register(ctx context.Context, name Name) error {
	if err := q.redis.SAdd(ctx, allQueuesKey, string(name)).Err(); err != nil {
		return fmt.Errorf("list the queue: %w", err)
	}
	return nil
}

// LongestWait is how long the task at the head of the queue has waited, or 0 if there is none.
// asynq's Inspector gives the same figure, but fails if Redis bars MEMORY USAGE or has evicted any task.
func (q *Queues) LongestWait(ctx context.Context, name Name) (time.Duration, error) {
	const lookAt = 16 // a task in the list may have been evicted, or finished since
	oldest, err := q.redis.LRange(ctx, name.pendingKey(), -lookAt, -1).Result()
	if err != nil {
		return 0, fmt.Errorf("inspect the queue: %w", err)
	}
	for _, id := range slices.Backward(oldest) {
		since, err := q.redis.HGet(ctx, name.taskKey(id), pendingSinceField).Int64()
		if err == nil {
			return max(time.Since(time.Unix(0, since)), 0), nil
		}
		if !errors.Is(err, redis.Nil) {
			return 0, fmt.Errorf("inspect the queue: %w", err)
		}
	}
	return 0, nil
}
