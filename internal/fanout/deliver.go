package fanout

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/fanline/fanline/internal/batch"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/metrics"
	"github.com/fanline/fanline/internal/store"
)

const deliveryTimeout = 5 * time.Second

var errRedisChanged = errors.New("the timelines' Redis is unreachable or has just been replaced")

// Deliverer runs one queue's jobs. Those that are running at the same time share their round
// trips, and their appends to any one follower are merged.
type Deliverer struct {
	queue     Queue
	db        *pgxpool.Pool
	graph     *graph.Graph
	timelines *store.Timelines
	metrics   *metrics.Set
	jobs      batch.Batcher[*Job, int]
	untallied atomic.Int64 // deliveries not yet added to the fleet's count
}

// NewDeliverer returns a Deliverer that writes to timelines.
func NewDeliverer(queue Queue, db *pgxpool.Pool, g *graph.Graph, timelines *store.Timelines, m *metrics.Set) *Deliverer {
	d := &Deliverer{queue: queue, db: db, graph: g, timelines: timelines, metrics: m}
	d.jobs = batch.Batcher[*Job, int]{Run: d.deliver, Timeout: deliveryTimeout, Max: 128}
	m.FanoutLag.WithLabelValues(string(queue))
	m.Deliveries.WithLabelValues(string(queue))
	m.Jobs.WithLabelValues(string(queue), "error")
	return d
}

// Deliver appends the job's posts to its followers' timelines and closes its chunk.
func (d *Deliverer) Deliver(ctx context.Context, job *Job) error {
	deliveries, err := d.jobs.Do(ctx, job)
	queue := string(d.queue)
	d.metrics.Jobs.WithLabelValues(queue, metrics.Result(err)).Inc()
	if err != nil {
		return err
	}
	d.untallied.Add(int64(deliveries))
	d.metrics.Deliveries.WithLabelValues(queue).Add(float64(deliveries))
	d.metrics.FanoutLag.WithLabelValues(queue).Observe(time.Since(job.Since.Time()).Seconds())
	return nil
}

func (d *Deliverer) deliver(ctx context.Context, jobs []*Job) ([]int, error) {
	ranges, chunks := make([]graph.Range, len(jobs)), make([]int64, len(jobs))
	for i, job := range jobs {
		ranges[i], chunks[i] = job.Range, job.Chunk
	}
	audiences, err := d.graph.Audiences(ctx, ranges)
	if err != nil {
		return nil, err
	}
	pushes, deliveries := merge(jobs, audiences)
	if err = d.push(ctx, pushes, chunks); errors.Is(err, errRedisChanged) {
		if err = d.timelines.Claim(ctx); err == nil {
			err = d.push(ctx, pushes, chunks)
		}
	}
	return deliveries, err
}

// push closes the chunks only if it wrote to the Redis that readers trust.
func (d *Deliverer) push(ctx context.Context, pushes []store.Push, chunks []int64) error {
	identity := d.timelines.Identity()
	if identity == 0 {
		return errRedisChanged
	}
	if err := d.timelines.Push(ctx, pushes); err != nil {
		return err
	}
	// Losing this commit in a crash only runs the jobs again.
	var trusted bool
	err := d.db.QueryRow(ctx, `
		WITH closed AS (DELETE FROM chunks WHERE id = ANY($1) AND (SELECT redis = $2 FROM cache_state))
		SELECT redis = $2, set_config('synchronous_commit', 'off', true) FROM cache_state`, chunks, identity).Scan(&trusted, nil)
	if err != nil {
		return fmt.Errorf("close chunks: %w", err)
	}
	if !trusted {
		return errRedisChanged
	}
	return nil
}

// merge returns one push per follower, and the deliveries that each job accounts for.
func merge(jobs []*Job, audiences [][]ids.User) ([]store.Push, []int) {
	total := 0
	for _, audience := range audiences {
		total += len(audience)
	}
	pushes, deliveries := make([]store.Push, 0, total), make([]int, len(jobs))
	place := make(map[ids.User]int32, total)
	for i, job := range jobs {
		posts := ids.Pack(make([]byte, 0, 8*len(job.Posts)), job.Posts...) // full, so appending to it copies
		deliveries[i] = len(job.Posts) * len(audiences[i])
		for _, follower := range audiences[i] {
			if at, seen := place[follower]; seen {
				pushes[at].Posts = append(pushes[at].Posts, posts...)
			} else {
				place[follower] = int32(len(pushes))
				pushes = append(pushes, store.Push{Reader: follower, Posts: posts})
			}
		}
	}
	return pushes, deliveries
}
