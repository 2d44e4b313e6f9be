package fanout

import (
	"context"
	"slices"
	"time"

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
	if err := d.deps.Queues.Register(ctx, d.queue); err != nil {
		return err
	}
	// A time in the future was stamped while Postgres's clock was fast, and says nothing of a chunk's age.
	const overdue = "FROM chunks WHERE id >= $3 AND large = $1 AND queued_at NOT BETWEEN now() - $2::interval AND clock_timestamp()"
	floor := d.chunkFloor.Load()
	var found bool
	if err := d.deps.DB.QueryRow(ctx, "SELECT EXISTS (SELECT "+overdue+")", d.large(), grace, floor).Scan(&found); err != nil || !found {
		return err
	}
	waited, err := d.deps.Queues.LongestWait(ctx, d.queue)
	if err != nil {
		return err
	}
	rows, _ := d.deps.DB.Query(ctx, `
		UPDATE chunks SET attempt = attempt + 1, queued_at = clock_timestamp()
		WHERE id = ANY (ARRAY(SELECT id `+overdue+` LIMIT 2000 FOR UPDATE SKIP LOCKED))
		RETURNING id, posts, author, after, through, since, attempt`, d.large(), grace+waited, floor)
	jobs, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) (*Job, error) {
		var j Job
		return &j, row.Scan(&j.Chunk, &j.Posts, &j.Author, &j.After, &j.Through, &j.Since, &j.attempt)
	})
	if err != nil || len(jobs) == 0 {
		return err
	}
	d.deps.Metrics.Redrives.WithLabelValues(string(d.queue)).Add(float64(len(jobs)))
	d.log.Warn("queueing lost or failed chunks again", zap.Int("chunks", len(jobs)), zap.Stringers("first_post_ids", jobs[0].Posts))
	if err := d.enqueue(ctx, slices.Collect(slices.Chunk(jobs, 1))); err != nil { // apart, in case one always fails
		return err
	}
	for _, job := range jobs { // keep only the latest failure in the archive
		job.attempt -= 2
		if job.attempt >= 0 {
			d.deps.Queues.Forget(d.queue, job.taskID())
		}
	}
	return nil
}
