// Package cache is a process's memory of posts, authors' recent sets, tiers and erasures.
//
// Nobody sends it invalidations. Posts and changes become visible in order, so the one query that
// starts each read also fetches what is new since the last, and the cache applies that before the
// read goes on. The result is a Snapshot.
package cache

import (
	"context"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/batch"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/metrics"
	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/store"
)

// Options are a Cache's settings.
type Options struct {
	MB        int // for posts, recent sets and repost sets together
	RecentCap int // posts in an author's recent set
	Loads     int // queries for missing posts that may run at once, beyond the first
	CatchUp   int // posts or changes that a refresh replays; further behind, the cache starts afresh
}

// Cache follows Postgres, and hands out Snapshots.
type Cache struct {
	// OnPosts, if set before first use, hears of new posts before any Snapshot covers them.
	// missed says that there were others, which it will never hear of.
	OnPosts func(posts []store.Entry, missed bool)

	db        *pg.DB
	posts     *store.Posts
	loader    *loader
	opts      Options
	metrics   *metrics.Set
	refreshes batch.Batcher[string, Snapshot]

	// Only refresh writes these, and it never runs twice at once.
	latest atomic.Pointer[Snapshot] // has no Reader
	quiet  bool                     // the last refresh found no post new or pending
}

// New returns an empty Cache.
func New(db *pg.DB, posts *store.Posts, opts Options, m *metrics.Set) *Cache {
	c := &Cache{db: db, posts: posts, loader: newLoader(posts, opts.Loads), opts: opts, metrics: m}
	c.refreshes = batch.Batcher[string, Snapshot]{Run: c.refresh, Timeout: 2 * time.Second, Max: 500}
	c.latest.Store(new(Snapshot))
	return c
}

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

// positionColumns is the present position, and which Redis and what kind of server are in use.
//
// After a failover or a restore, versions that caches have seen may be issued again. So the epoch
// also covers what each kind changes: the server's start (a failover, or restored files), the
// database (a copy from a template), the table's file (a dump) and the row's writer (a dump of
// data alone).
const positionColumns = `
	epoch # hashtextextended(concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()),
		(SELECT oid FROM pg_database WHERE datname = current_database()), pg_relation_filenode('users'), xmin), 0),
	(SELECT coalesce(max(id), 0) FROM posts), (SELECT coalesce(max(seq), 0) FROM changes), redis, pg_is_in_recovery()`

// postColumns is the oldest pending delivery, and up to $3 posts after $1.
//
// $2 is where the oldest pending delivery was last time. It and the outbox's own oldest keep the
// scans off the index entries of finished work; OFFSET 0 has the outbox read only once.
const postColumns = `
	(SELECT least(waiting, (SELECT min(since) FROM chunks WHERE since >= $2 AND since < coalesce(waiting, 9223372036854775807)))
		FROM (SELECT min(since) FROM outbox WHERE since >= $2 OFFSET 0) o (waiting)),
	(SELECT string_agg(int8send(id) || int8send(author) || int8send(coalesce(repost_of, 0)), '')
		FROM (SELECT id, author, repost_of FROM posts WHERE id > $1 ORDER BY id LIMIT $3) tail)`

const (
	newsQuery = "SELECT " + positionColumns + "," + postColumns + " FROM cache_state"
	// quietQuery is newsQuery for when no post is expected to be new or pending. It makes a page a tenth cheaper.
	quietQuery = "SELECT " + positionColumns + ", NULL::bigint, NULL::bytea FROM cache_state"
)

// news is what Postgres says has happened since a snapshot.
type news struct {
	position Position
	redis    int64
	settled  ids.Post
	posts    []newPost
}

type newPost struct {
	entry    store.Entry
	repostOf ids.Post
}

func (c *Cache) refresh(ctx context.Context, names []string) ([]Snapshot, error) {
	last := c.latest.Load()
	found, readers, err := c.ask(ctx, last, names, c.quiet)
	if err == nil && c.quiet && found.position.newest != last.Position.newest {
		found, readers, err = c.ask(ctx, last, names, false)
	}
	if err == nil && last.Contents != nil && found.position.epoch != last.Position.epoch {
		last = new(Snapshot) // history may have gone back, so the bounds just used mean nothing
		found, readers, err = c.ask(ctx, last, names, false)
	}
	if err != nil {
		return nil, err
	}
	next, err := c.advance(ctx, last, found)
	if err != nil {
		return nil, err
	}
	c.latest.Store(next)
	c.quiet = next.Position.newest == last.Position.newest && next.settled == next.Position.newest
	snapshots := make([]Snapshot, len(names))
	for i := range snapshots {
		snapshots[i] = *next
		snapshots[i].Reader = readers[i]
	}
	return snapshots, nil
}

func (c *Cache) ask(ctx context.Context, last *Snapshot, names []string, quiet bool) (found news, readers []graph.Reader, err error) {
	mostPosts := c.opts.CatchUp
	if last.Contents == nil {
		mostPosts = 0
	}
	query, args := newsQuery, []any{int64(last.Position.newest), int64(last.settled), mostPosts}
	if quiet {
		query, args = quietQuery, nil
	}
	var standby bool
	var pending *int64
	var tail []byte
	var queries pgx.Batch
	// The news comes first: a post settled by then was pushed under the edges of the version read next.
	queries.Queue(query, args...).QueryRow(func(row pgx.Row) error {
		at := &found.position
		return row.Scan(&at.epoch, (*int64)(&at.newest), &at.change, &found.redis, &standby, &pending, &tail)
	})
	readers = graph.QueueReaders(&queries, names)
	if err := c.db.SendBatch(ctx, &queries).Close(); err != nil {
		return found, nil, err
	}
	if standby { // a pooler has changed servers
		return found, nil, pg.ErrStandby
	}
	found.settled = found.position.newest
	if pending != nil {
		found.settled = min(found.settled, ids.Post(*pending))
	}
	for row := range slices.Chunk(tail, 3*8) {
		entry := store.Entry{ID: ids.At[ids.Post](row, 0), Author: ids.At[ids.User](row, 1)}
		found.posts = append(found.posts, newPost{entry: entry, repostOf: ids.At[ids.Post](row, 2)})
	}
	return found, readers, nil
}

// advance applies the news to the last snapshot's contents or, if some of it was missed, starts afresh.
func (c *Cache) advance(ctx context.Context, last *Snapshot, found news) (*Snapshot, error) {
	next := &Snapshot{Position: found.position, redis: found.redis, settled: found.settled}
	changes, complete, err := c.changesSince(ctx, last, found)
	if err != nil {
		return nil, err
	}
	var arrived []store.Entry
	if complete {
		next.Contents = last.Contents
		arrived = next.Contents.apply(found.position.newest, changes, found.posts)
		next.unsettled = last.unsettled.extended(arrived, found.settled, c.opts.CatchUp)
	} else {
		next.unsettled.floor = found.position.newest
		if next.Contents, err = c.newContents(ctx, found.position.newest); err != nil {
			return nil, err
		}
	}
	if c.OnPosts != nil {
		c.OnPosts(arrived, !complete)
	}
	return next, nil
}

// changesSince reads the change log from last to found. complete is false if replaying that and
// the new posts would not bring last's contents up to date.
func (c *Cache) changesSince(ctx context.Context, last *Snapshot, found news) (changes []store.Change, complete bool, err error) {
	behind := int(found.position.change - last.Position.change)
	if last.Contents == nil || last.Contents.bloated() || len(found.posts) >= c.opts.CatchUp || behind >= c.opts.CatchUp {
		return nil, false, nil
	}
	if behind > 0 {
		changes, err = c.posts.Changes(ctx, last.Position.change, found.position.change)
	}
	return changes, len(changes) == behind, err
}
