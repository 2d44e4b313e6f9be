package cache

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/store"
)

// positionColumns is the present Position, whether the server is a standby and, if $1, its log position,
// which only standbys need and not every provider shows.
const positionColumns = `
	e.id, ` + pg.Tick + `, last_arrival, last_backdated, (SELECT coalesce(max(seq), 0) FROM changes), pg_is_in_recovery(),
	CASE WHEN $1 AND NOT pg_is_in_recovery() THEN (pg_current_wal_flush_lsn() - '0/0')::bigint ELSE 0 END`

// postsColumn is the posts that arrived after $2, or at least $3 of them, as four packed numbers each.
const postsColumn = `
	(SELECT string_agg(int8send(coalesce(arrived, id)) || int8send(id) || int8send(author) || int8send(coalesce(repost_of, 0)), '') FROM (
		(SELECT arrived, id, author, repost_of FROM posts WHERE id > $2 AND arrived IS NULL ORDER BY id LIMIT $3)
		UNION ALL
		(SELECT arrived, id, author, repost_of FROM posts WHERE arrived > $2 ORDER BY arrived LIMIT $3)) tail)`

const (
	newsQuery = "SELECT " + positionColumns + "," + postsColumn + " FROM current_epoch e, post_log"
	// quietQuery is newsQuery for when no post is expected to be new.
	quietQuery = "SELECT " + positionColumns + ", NULL::bytea FROM current_epoch e, post_log"
)

// news is what one round trip to Postgres says has happened since a snapshot.
type news struct {
	position Position
	lsn      int64
	posts    []store.NewPost // in order of arrival
	readers  []graph.Reader
}

func (c *Cache) ask(ctx context.Context, last *Snapshot, names []string, quiet bool) (found news, err error) {
	mostPosts := c.opts.CatchUp
	if last.Contents == nil {
		mostPosts = 0
	}
	query, args := newsQuery, []any{c.standbys.Listed(), int64(last.Position.newest), mostPosts}
	if quiet {
		query, args = quietQuery, args[:1]
	}
	var standby bool
	var posts []byte
	var queries pgx.Batch
	queries.Queue(query, args...).QueryRow(func(row pgx.Row) error {
		at := &found.position
		return row.Scan(&at.moment.Epoch, &at.moment.Tick, (*int64)(&at.newest), (*int64)(&at.backdated), &at.change, &standby, &found.lsn, &posts)
	})
	found.readers = graph.QueueReaders(&queries, names)
	if err := c.db.SendBatch(ctx, &queries).Close(); err != nil {
		return found, err
	}
	if standby { // a pooler has changed servers
		return found, pg.ErrStandby
	}
	for row := range slices.Chunk(posts, 4*8) {
		found.posts = append(found.posts, store.NewPost{
			Arrival: ids.At[ids.Arrival](row, 0), ID: ids.At[ids.Post](row, 1), Author: ids.At[ids.User](row, 2), RepostOf: ids.At[ids.Post](row, 3),
		})
	}
	slices.SortFunc(found.posts, func(a, b store.NewPost) int { return cmp.Compare(a.Arrival, b.Arrival) })
	return found, nil
}

// changes is the change log between two positions, and what its entries point to.
type changes struct {
	complete  bool // if not, replaying these and the new posts would not bring the contents up to date
	log       []store.Change
	backfills []store.Backfill
	redis     *store.RedisState // nil unless it has changed
}

func (c *Cache) changesSince(ctx context.Context, last *Snapshot, found news) (since changes, err error) {
	from, to := last.Position, found.position
	behind := int(to.change - from.change)
	if last.Contents == nil || to.Epoch() != from.Epoch() || last.Contents.bloated() || len(found.posts) >= c.opts.CatchUp || behind >= c.opts.CatchUp {
		return since, nil
	}
	if behind == 0 {
		return changes{complete: true}, nil
	}
	if since.log, err = c.posts.Changes(ctx, from.change, to.change); err != nil {
		return since, err
	}
	if since.has(store.PostsImported) {
		if since.backfills, err = c.posts.Backfills(ctx, from.change, c.opts.Backfills+1); err != nil {
			return since, err
		}
	}
	if since.has(store.RedisChanged) {
		redis, err := c.posts.RedisState(ctx)
		if err != nil {
			return since, err
		}
		since.redis = &redis
	}
	since.complete = len(since.log) == behind
	return since, nil
}

func (c changes) has(kind store.ChangeKind) bool {
	return slices.ContainsFunc(c.log, func(change store.Change) bool { return change.Kind == kind })
}
