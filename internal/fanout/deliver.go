package fanout

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/fanline/fanline/internal/fanout/queue"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/batch"
	"github.com/fanline/fanline/internal/platform/metrics"
	"github.com/fanline/fanline/internal/store/timeline"
)

const deliveryTimeout = 5 * time.Second

var errRedisChanged = errors.New("the timelines' Redis is unreachable or has just been replaced")

// Deliverer runs one queue's jobs. Those that are running at the same time share their round
// trips, and their appends to any one follower are merged.
type Deliverer struct {
	queue queue.Name
	deps  Deps
	claim func(context.Context) error
	// Two stages, so that Postgres pages the next jobs while Redis takes these.
	paging    batch.Batcher[[]*Job, []pagedJob]
	pushing   batch.Batcher[[]pagedJob, struct{}]
	uncounted atomic.Int64 // deliveries not yet added to the fleet's count
}

// NewDeliverer returns a Deliverer for one queue's jobs.
func (f *Fanout) NewDeliverer(name queue.Name) *Deliverer {
	d := &Deliverer{queue: name, deps: f.deps, claim: f.ClaimRedis}
	d.paging = batch.Batcher[[]*Job, []pagedJob]{Run: d.page, Timeout: deliveryTimeout, Max: 32}
	d.pushing = batch.Batcher[[]pagedJob, struct{}]{Run: d.deliver, Timeout: deliveryTimeout, Max: 128}
	f.deps.Metrics.FanoutLag.WithLabelValues(string(name))
	f.deps.Metrics.Deliveries.WithLabelValues(string(name))
	f.deps.Metrics.Jobs.WithLabelValues(string(name), "error")
	return d
}

// Deliver appends the jobs' posts to their followers' timelines and closes their chunks.
func (d *Deliverer) Deliver(ctx context.Context, jobs ...*Job) error {
	paged, err := d.paging.Do(ctx, jobs)
	if err == nil {
		_, err = d.pushing.Do(ctx, paged)
	}
	d.deps.Metrics.Jobs.WithLabelValues(string(d.queue), metrics.Result(err)).Add(float64(len(jobs)))
	return err
}

func (d *Deliverer) page(ctx context.Context, tasks [][]*Job) ([][]pagedJob, error) {
	var ranges []graph.Range
	for _, job := range slices.Concat(tasks...) {
		ranges = append(ranges, job.Range)
	}
	feeds, err := d.deps.Graph.FeedsIn(ctx, ranges)
	if err != nil {
		return nil, err
	}
	paged := make([][]pagedJob, len(tasks))
	for i, jobs := range tasks {
		for _, job := range jobs {
			paged[i], feeds = append(paged[i], pagedJob{job, feeds[0]}), feeds[1:]
		}
	}
	return paged, nil
}

func (d *Deliverer) deliver(ctx context.Context, tasks [][]pagedJob) (_ []struct{}, err error) {
	jobs := slices.Concat(tasks...)
	chunks := make([]int64, len(jobs))
	for i, job := range jobs {
		chunks[i] = job.Chunk
	}
	pushes, deliveries := merge(jobs)
	if err = d.push(ctx, pushes, chunks); errors.Is(err, errRedisChanged) {
		if err = d.claim(ctx); err == nil {
			err = d.push(ctx, pushes, chunks)
		}
	}
	if err != nil {
		return nil, err
	}
	d.uncounted.Add(int64(deliveries))
	d.deps.Metrics.Deliveries.WithLabelValues(string(d.queue)).Add(float64(deliveries))
	lag := d.deps.Metrics.FanoutLag.WithLabelValues(string(d.queue))
	for _, job := range jobs {
		lag.Observe(max(time.Since(job.Since.Time()), 0).Seconds())
	}
	return make([]struct{}, len(tasks)), nil
}

// push closes the chunks only if it wrote to the Redis that readers trust.
func (d *Deliverer) push(ctx context.Context, pushes []timeline.Push, chunks []int64) error {
	identity := d.deps.Timelines.Identity()
	if identity == 0 {
		return errRedisChanged
	}
	if err := d.deps.Timelines.Push(ctx, pushes); err != nil {
		return err
	}
	if d.deps.Timelines.Identity() != identity { // the client may have sent them on to another server
		return errRedisChanged
	}
	// Losing this commit in a crash only runs the jobs again.
	var trusted bool
	err := d.deps.DB.QueryRow(ctx, `
		WITH closed AS (DELETE FROM chunks WHERE id = ANY($1) AND (SELECT identity = $2 FROM redis_state))
		SELECT identity = $2, set_config('synchronous_commit', 'off', true) FROM redis_state`, chunks, identity).Scan(&trusted, nil)
	if err != nil {
		return fmt.Errorf("close chunks: %w", err)
	}
	if !trusted {
		return errRedisChanged
	}
	return nil
}
