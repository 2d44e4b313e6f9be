package fanout

import (
	"context"
	"errors"
	"fmt"
	"slices"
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
	jobs      batch.Batcher[[]*Job, struct{}]
	untallied atomic.Int64 // deliveries not yet added to the fleet's count
}

// NewDeliverer returns a Deliverer that writes to timelines.
func NewDeliverer(queue Queue, db *pgxpool.Pool, g *graph.Graph, timelines *store.Timelines, m *metrics.Set) *Deliverer {
	d := &Deliverer{queue: queue, db: db, graph: g, timelines: timelines, metrics: m}
	d.jobs = batch.Batcher[[]*Job, struct{}]{Run: d.deliver, Timeout: deliveryTimeout, Max: 128}
	m.FanoutLag.WithLabelValues(string(queue))
	m.Deliveries.WithLabelValues(string(queue))
	m.Jobs.WithLabelValues(string(queue), "error")
	return d
}

// Deliver appends the jobs' posts to their followers' timelines and closes their chunks.
func (d *Deliverer) Deliver(ctx context.Context, jobs ...*Job) error {
	_, err := d.jobs.Do(ctx, jobs)
	d.metrics.Jobs.WithLabelValues(string(d.queue), metrics.Result(err)).Add(float64(len(jobs)))
	return err
}

func (d *Deliverer) deliver(ctx context.Context, tasks [][]*Job) ([]struct{}, error) {
	jobs := slices.Concat(tasks...)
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
	if err != nil {
		return nil, err
	}
	d.untallied.Add(int64(deliveries))
	d.metrics.Deliveries.WithLabelValues(string(d.queue)).Add(float64(deliveries))
	lag := d.metrics.FanoutLag.WithLabelValues(string(d.queue))
	for _, job := range jobs {
		lag.Observe(time.Since(job.Since.Time()).Seconds())
	}
	return make([]struct{}, len(tasks)), nil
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

// merge returns one push per follower, and how many deliveries they make.
func merge(jobs []*Job, audiences [][]ids.User) (pushes []store.Push, deliveries int) {
	total := 0
	for _, audience := range audiences {
		total += len(audience)
	}
	pushes = make([]store.Push, 0, total)
	place := make(map[ids.User]int32, total)
	for i, job := range jobs {
		posts := ids.Pack(make([]byte, 0, 8*len(job.Posts)), job.Posts...) // full, so appending to it copies
		deliveries += len(job.Posts) * len(audiences[i])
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
