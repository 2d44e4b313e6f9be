package fanout

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hibiken/asynq"
	"github.com/jackc/pgx/v5"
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
	const overdue = "FROM chunks WHERE since > 0 AND large = $1 AND queued_at < now() - $2::interval"
	var found bool
	if err := d.db.QueryRow(ctx, "SELECT EXISTS (SELECT "+overdue+")", d.queue == Large, grace).Scan(&found); err != nil || !found {
		return err
	}
	inspector := asynq.NewInspectorFromRedisClient(d.redis)
	info, err := inspector.GetQueueInfo(string(d.queue))
	if err != nil {
		return fmt.Errorf("inspect the queue: %w", err)
	}
	rows, _ := d.db.Query(ctx, `
		UPDATE chunks SET attempt = attempt + 1, queued_at = clock_timestamp()
		WHERE id = ANY (ARRAY(SELECT id `+overdue+` LIMIT 2000 FOR UPDATE SKIP LOCKED))
		RETURNING id, posts, author, after, through, since, attempt`, d.queue == Large, grace+max(info.Latency, 0))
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
	for _, job := range jobs { // keep only the latest failure in the archive
		if job.attempt -= 2; job.attempt >= 0 {
			_ = inspector.DeleteTask(string(d.queue), job.taskID()) // usually there is none
		}
	}
	return nil
}
