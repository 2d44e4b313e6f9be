package fanout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hibiken/asynq"
	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"
)

// lostAfter is how long after leaving the queue a job is taken to be lost.
const lostAfter = 5 * time.Second

// Redrive queues again the chunks that are older, by grace, than everything still waiting in the
// queue. Their jobs were never queued, were flushed, failed, or died with a worker. A backlog that
// is merely long is left alone.
func (d *Dispatcher) Redrive(ctx context.Context, grace time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	// asynq lists a queue only once per client, so after a flush it would be hidden from inspection.
	if err := d.redis.SAdd(ctx, "asynq:queues", string(d.queue)).Err(); err != nil {
		return fmt.Errorf("list the queue: %w", err)
	}
	// A time in the future was stamped while Postgres's clock was fast, and says nothing of a chunk's age.
	const overdue = "FROM chunks WHERE since > 0 AND large = $1 AND queued_at NOT BETWEEN now() - $2::interval AND clock_timestamp()"
	var found bool
	if err := d.db.QueryRow(ctx, "SELECT EXISTS (SELECT "+overdue+")", d.queue == Large, grace).Scan(&found); err != nil || !found {
		return err
	}
	waited, err := d.longestWait(ctx)
	if err != nil {
		return fmt.Errorf("inspect the queue: %w", err)
	}
	rows, _ := d.db.Query(ctx, `
		UPDATE chunks SET attempt = attempt + 1, queued_at = clock_timestamp()
		WHERE id = ANY (ARRAY(SELECT id `+overdue+` LIMIT 2000 FOR UPDATE SKIP LOCKED))
		RETURNING id, posts, author, after, through, since, attempt`, d.queue == Large, grace+waited)
	jobs, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (*Job, error) {
		var j Job
		return &j, row.Scan(&j.Chunk, &j.Posts, &j.Author, &j.After, &j.Through, &j.Since, &j.attempt)
	})
	if err != nil || len(jobs) == 0 {
		return err
	}
	d.metrics.Redrives.WithLabelValues(string(d.queue)).Add(float64(len(jobs)))
	d.log.Warn("queueing lost or failed chunks again", zap.Int("chunks", len(jobs)), zap.Stringers("first_post_ids", jobs[0].Posts))
	if err := d.enqueue(ctx, slices.Collect(slices.Chunk(jobs, 1))); err != nil { // apart, in case one always fails
		return err
	}
	inspector := asynq.NewInspectorFromRedisClient(d.redis)
	for _, job := range jobs { // keep only the latest failure in the archive
		if job.attempt -= 2; job.attempt >= 0 {
			_ = inspector.DeleteTask(string(d.queue), job.taskID()) // usually there is none
		}
	}
	return nil
}

// longestWait is how long the task at the head of the queue has waited, or 0 if there is none.
// asynq's Inspector gives the same figure, but fails if Redis bars MEMORY USAGE or has evicted any task.
func (d *Dispatcher) longestWait(ctx context.Context) (time.Duration, error) {
	const lookAt = 16 // a task in the list may have been evicted, or finished since
	oldest, err := d.redis.LRange(ctx, d.queue.key("pending"), -lookAt, -1).Result()
	if err != nil {
		return 0, err
	}
	for _, id := range slices.Backward(oldest) {
		since, err := d.redis.HGet(ctx, d.queue.key("t:"+id), "pending_since").Int64()
		if err == nil {
			return max(time.Since(time.Unix(0, since)), 0), nil
		}
		if !errors.Is(err, redis.Nil) {
			return 0, err
		}
	}
	return 0, nil
}
