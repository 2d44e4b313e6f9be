package fanout

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"github.com/fanline/fanline/internal/fanout/queue"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/wake"
)

const (
	// Passes start this far apart. The longest gap must stay under half of budgetWindow.
	shortestGap, gapPerJob, longestGap = 10 * time.Millisecond, 2 * time.Millisecond, 40 * time.Millisecond
	// idlePause is how soon work left by another process is noticed.
	idlePause   = time.Second
	passTimeout = 5 * time.Second
)

// Dispatcher turns the outbox into jobs for one queue. Any number may run: they take turns.
type Dispatcher struct {
	queue queue.Name
	deps  Deps
	opts  Options
	log   *zap.Logger

	wake       wake.Signal
	waitlist   waitlist
	chunkFloor atomic.Int64 // no chunk of this queue is open below this id
}

func newDispatcher(name queue.Name, deps Deps, opts Options) *Dispatcher {
	deps.Metrics.Throttled.WithLabelValues(string(name))
	deps.Metrics.Redrives.WithLabelValues(string(name))
	return &Dispatcher{
		queue: name, deps: deps, opts: opts, log: deps.Log.With(zap.String("queue", string(name))),
		wake: wake.New(), waitlist: waitlist{oldest: map[ids.User]ids.Post{}},
	}
}

// large is the value of that column in this queue's rows.
func (d *Dispatcher) large() bool { return d.queue == queue.Large }

// Run dispatches and re-drives until ctx ends.
func (d *Dispatcher) Run(ctx context.Context) {
	var loops sync.WaitGroup
	defer loops.Wait()
	loops.Go(func() {
		for ctx.Err() == nil {
			if err := d.Redrive(ctx, lostAfter); err != nil && ctx.Err() == nil {
				d.log.Warn("re-drive failed", zap.Error(err))
			}
			wake.Sleep(ctx, idlePause, nil)
		}
	})
	for gap := shortestGap; ctx.Err() == nil; {
		start := time.Now()
		pass, err := d.Dispatch(context.WithoutCancel(ctx)) // stopping halfway would strand chunks
		gap = pass.nextGap(gap, time.Since(start))
		if err != nil {
			d.log.Warn("dispatch failed", zap.Error(err))
			gap, start = idlePause, time.Now()
		}
		wake.Sleep(ctx, gap-time.Since(start), nil)
		if err == nil && !pass.Waiting {
			wake.Sleep(ctx, idlePause, d.wake)
		}
	}
}

// Pass is the outcome of one Dispatch.
type Pass struct {
	Jobs      int
	Waiting   bool // the outbox may hold more
	Throttled bool // some of it waits for its author's rate
}

// nextGap follows the load: posts that come fast share fewer passes, and work left over goes at once.
func (p Pass) nextGap(last, took time.Duration) time.Duration {
	switch {
	case !p.Waiting:
		return min(shortestGap+time.Duration(p.Jobs)*gapPerJob, longestGap)
	case p.Jobs == 0 && p.Throttled:
		return min(2*last, longestGap)
	case p.Jobs == 0: // the queue is full, and while no worker runs, passes over a backlog must not starve reads
		return min(2*last, max(longestGap, 30*took), idlePause)
	}
	return shortestGap
}

// Dispatch queues what the authors' rates and the queue's depth allow now. It must not be called
// concurrently on one Dispatcher.
func (d *Dispatcher) Dispatch(ctx context.Context) (Pass, error) {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	jobs, pass, err := d.cutChunks(ctx)
	if err != nil {
		d.waitlist.nextSweep = time.Time{} // Postgres may have lost passes that were thought done
		return Pass{}, fmt.Errorf("cut chunks: %w", err)
	}
	return pass, d.enqueue(ctx, bundle(jobs, d.opts.ChunkSize))
}

// enqueue comes after the commit of the jobs' chunks, so if it fails they are re-driven.
func (d *Dispatcher) enqueue(ctx context.Context, tasks [][]*Job) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(64)
	for _, jobs := range tasks {
		group.Go(func() error {
			task, err := newTask(jobs)
			if err != nil {
				return err
			}
			if err := d.deps.Queues.Enqueue(ctx, d.queue, task); err != nil {
				return err
			}
			for _, job := range jobs {
				d.log.Debug("queued", zap.Int64("chunk", job.Chunk), zap.Stringers("post_ids", job.Posts))
			}
			return nil
		})
	}
	return group.Wait()
}
