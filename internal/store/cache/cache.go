// Package cache is a process's memory of posts, authors' recent sets, tiers, erasures, and what
// fan-out has yet to deliver.
//
// Nobody sends it invalidations. Posts and changes become visible in order, so the one query that
// starts each read also fetches what is new since the last, and the cache applies that before the
// read goes on. The result is a Snapshot.
package cache

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/batch"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/metrics"
	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/store"
)

// Options are a Cache's settings.
type Options struct {
	MB        int           // for posts, recent sets and repost sets together
	RecentCap int           // posts in an author's recent set
	Loads     int           // queries for missing posts that may run at once, beyond the first
	CatchUp   int           // posts or changes that a refresh replays; further behind, the cache starts afresh
	InFlight  int           // undelivered posts that a read looks through one by one; past this, their authors count as lagging
	LagAfter  time.Duration // as does the author of one that has been pending this long
	Backfills int           // imported authors that are remembered; a timeline from before the rest is cold
}

// Cache follows Postgres, and hands out Snapshots.
type Cache struct {
	// OnPosts, if set before first use, hears of the new posts up to an arrival before any Snapshot
	// covers them. missed says that there were others, which it will never hear of.
	OnPosts func(posts []store.NewPost, through ids.Arrival, missed bool)

	db        *pg.DB
	standbys  *pg.Standbys
	posts     *store.Posts // which loads from the standbys
	loader    *loader
	opts      Options
	metrics   *metrics.Set
	refreshes batch.Batcher[string, Snapshot]
	progress  *progressReader

	// Only refresh writes these, and it never runs twice at once.
	latest atomic.Pointer[Snapshot] // has no Reader
	quiet  bool                     // the last refresh found no new post
}

// New returns an empty Cache. It tells the standbys how new their answers must be, so they serve no other Cache.
func New(db *pg.DB, standbys *pg.Standbys, posts *store.Posts, opts Options, m *metrics.Set) *Cache {
	posts = posts.On(standbys)
	c := &Cache{db: db, standbys: standbys, posts: posts, loader: newLoader(posts, opts.Loads), opts: opts, metrics: m, progress: newProgressReader(db, opts.LagAfter)}
	c.refreshes = batch.Batcher[string, Snapshot]{Run: c.refresh, Timeout: 2 * time.Second, Max: 500}
	c.latest.Store(new(Snapshot))
	return c
}

// Close stops the Cache's own queries.
func (c *Cache) Close() { c.progress.close() }

// Contents returns what is cached, however stale, or nil before the first Refresh.
func (c *Cache) Contents() *Contents { return c.latest.Load().Contents }

// Refresh brings the cache up to date and looks up a user, who may be "" for nobody.
// Concurrent calls share one round trip, which begins after each of them did.
func (c *Cache) Refresh(ctx context.Context, name string) (Snapshot, error) {
	snapshot, err := c.refreshes.Do(ctx, name)
	if err != nil {
		return snapshot, fmt.Errorf("check the caches against Postgres: %w", err)
	}
	return snapshot, nil
}

func (c *Cache) refresh(ctx context.Context, names []string) ([]Snapshot, error) {
	next, readers, err := c.catchUp(ctx, names)
	if err == nil && c.keepTrackOfDelivery(ctx, next) {
		next, readers, err = c.catchUp(ctx, names)
	}
	if err != nil {
		return nil, err
	}
	snapshots := make([]Snapshot, len(names))
	for i := range snapshots {
		snapshots[i] = *next
		snapshots[i].Reader = readers[i]
	}
	return snapshots, nil
}

// catchUp makes the next snapshot the latest.
func (c *Cache) catchUp(ctx context.Context, names []string) (*Snapshot, []graph.Reader, error) {
	// This comes first: a post delivered by then was pushed under the edges of the versions read next.
	delivered := c.progress.take()
	last := c.latest.Load()
	found, err := c.ask(ctx, last, names, c.quiet)
	if err == nil && c.quiet && found.position.newest != last.Position.newest {
		found, err = c.ask(ctx, last, names, false)
	}
	if err == nil && found.position.precedes(last.Position) { // as when a machine is put back to an image of its memory
		if err = c.db.ForgetHistory(ctx); err == nil {
			found, err = c.ask(ctx, last, names, false)
		}
	}
	if err != nil {
		return nil, nil, err
	}
	// This precedes the news, so that no later load can bring back what the news has invalidated.
	c.standbys.Require(pg.Point{Epoch: found.position.moment.Epoch, LSN: found.lsn, Arrival: int64(found.position.newest), Change: found.position.change})
	next, err := c.advance(ctx, last, found)
	if err != nil {
		return nil, nil, err
	}
	next.updateLag(delivered, c.opts)
	c.latest.Store(next)
	c.quiet = next.Position.newest == last.Position.newest
	return next, found.readers, nil
}

// advance applies the news to the last snapshot's contents or, if some of it was missed, starts afresh.
func (c *Cache) advance(ctx context.Context, last *Snapshot, found news) (*Snapshot, error) {
	changes, err := c.changesSince(ctx, last, found)
	if err != nil {
		return nil, err
	}
	var next *Snapshot
	if changes.complete {
		next = &Snapshot{Contents: last.Contents, history: last.history, redis: last.redis, arrivals: last.arrivals, lag: last.lag}
		if changes.redis != nil {
			next.redis, next.lag = changes.redis, nil
		}
		next.Contents.apply(found, changes)
		next.arrivals.extend(found.posts, changes.log)
	} else if next, err = c.startAfresh(ctx, found.position); err != nil {
		return nil, err
	}
	next.Position, next.source = found.position, c.standbys
	if c.OnPosts != nil {
		c.OnPosts(found.posts, found.position.newest, !changes.complete)
	}
	return next, nil
}

func (c *Cache) startAfresh(ctx context.Context, at Position) (*Snapshot, error) {
	contents, err := c.newContents(ctx, at.newest)
	if err != nil {
		return nil, err
	}
	redis, err := c.posts.RedisState(ctx)
	if err != nil {
		return nil, err
	}
	history, err := pg.ReadHistory(ctx, c.db)
	if err != nil {
		return nil, err
	}
	if history.Epoch() != at.moment.Epoch {
		return nil, errors.New("the server was replaced in the middle of the read")
	}
	none := arrivals{all: tail{floor: at.newest}, backdated: tail{floor: at.backdated}}
	return &Snapshot{Contents: contents, history: history, redis: &redis, arrivals: none}, nil
}
