// Package fanout delivers posts to followers' timelines.
//
// Postgres holds what is owed. A post enters the outbox in the commit that stores it. A
// Dispatcher moves it, a range of followers at a time, into chunks and queues a job for each.
// A worker's Deliverer appends to the range's timelines and deletes the chunk. The queue is only a
// messenger: a chunk whose job is lost is queued again. So is what Redis loses (redeliver.go).
//
// The outbox and chunks swing between empty and huge. Queries that read all of one have a condition
// that is always true, such as `since > 0`, so that they can use an index: sessions bar table scans,
// and the planner would otherwise choose an arbitrary one.
package fanout

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/fanout/queue"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/metrics"
	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/store/timeline"
)

// Options are a Fanout's settings.
type Options struct {
	ChunkSize      int // followers per chunk
	LargeAbove     int // followers above which an author uses the large queue
	AuthorRate     int // deliveries a second per author; 0 is unlimited
	QueueDepth     int // open chunks per queue that authors share
	AuthorsPerPass int
	WorkerSlots    int // tasks that a worker holds per queue

	LagAfter     time.Duration // how long a post may be pending before a watermark passes it by
	MostLagging  int           // authors that a watermark may name as exceptions
	Redeliveries int           // posts that are delivered again when Redis has lost them; past this, its timelines go cold
}

// Deps is what a Fanout works with.
type Deps struct {
	DB        *pg.DB
	Graph     *graph.Graph
	Timelines *timeline.Store
	Queues    *queue.Queues
	Metrics   *metrics.Set
	Log       *zap.Logger
}

// Fanout is one process's part in delivery.
type Fanout struct {
	deps        Deps
	opts        Options
	dispatchers map[queue.Name]*Dispatcher
	settled     atomic.Pointer[store.Settled] // at the last checkpoint
}

// New returns a Fanout, and starts nothing.
func New(deps Deps, opts Options) *Fanout {
	f := &Fanout{deps: deps, opts: opts, dispatchers: map[queue.Name]*Dispatcher{}}
	f.settled.Store(new(store.Settled))
	for _, name := range queue.Names {
		f.dispatchers[name] = newDispatcher(name, deps, opts)
	}
	return f
}

// Dispatcher returns this process's dispatcher for a queue.
func (f *Fanout) Dispatcher(name queue.Name) *Dispatcher { return f.dispatchers[name] }

// Wake says that there is something new in a queue's outbox.
func (f *Fanout) Wake(name queue.Name) { f.dispatchers[name].wake.Send() }

// OweStored routes new posts, and owes them to their authors' followers unless those are in the pull
// tier. It is WITH clauses that follow store.StoreDrafts; `routed` is `stored` with the column `large`.
// $11 is each draft's trace parent, and $12 is LargeAbove.
const OweStored = `routed AS MATERIALIZED (
		SELECT *, (SELECT coalesce(sum(followers), 0) > $12::bigint FROM follower_counts WHERE author = stored.author) AS large FROM stored),
	owed AS (
		INSERT INTO outbox (author, post, since, large, trace)
		SELECT author, post, arrival - 1, large, ($11::text[])[n] FROM routed
		WHERE created AND (SELECT pulled FROM tiers WHERE author = routed.author) IS NOT TRUE)`

// LargeAbove is the followers above which an author uses the large queue.
func (f *Fanout) LargeAbove() int { return f.opts.LargeAbove }

// QueueFor returns the queue that the column `large` stands for.
func QueueFor(large bool) queue.Name {
	if large {
		return queue.Large
	}
	return queue.Small
}

// Vacuum clears finished work out of the outbox and chunks, which turn over many times between two
// visits of autovacuum.
func (f *Fanout) Vacuum(ctx context.Context) error {
	littered, err := pg.Column[string](ctx, f.deps.DB, `
		SELECT t::text FROM unnest('{outbox,chunks}'::regclass[]) t
		WHERE pg_stat_get_dead_tuples(t) > 2000 + pg_stat_get_live_tuples(t) / 5`)
	if err != nil {
		return fmt.Errorf("count dead rows: %w", err)
	}
	for _, table := range littered {
		if _, err := f.deps.DB.Exec(ctx, "VACUUM (SKIP_LOCKED, TRUNCATE false) "+table); err != nil {
			return fmt.Errorf("vacuum %s: %w", table, err)
		}
	}
	return nil
}
