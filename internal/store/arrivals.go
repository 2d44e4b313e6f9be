package store

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
)

// NewPost is a post's place in the order of acceptance.
type NewPost struct {
	Arrival  ids.Arrival
	ID       ids.Post
	Author   ids.User
	RepostOf ids.Post
}

// Backdated returns, in no order, up to limit of the authors' backdated posts that arrived in (after, through].
func (p *Posts) Backdated(ctx context.Context, authors []ids.User, after, through ids.Arrival, limit int) ([]NewPost, error) {
	// The ordering keeps the planner to one index lookup for each author.
	posts, err := pg.Query[NewPost](ctx, p.db, `
		SELECT found.* FROM unnest($1::bigint[]) wanted, LATERAL (
			SELECT arrived, id, author, coalesce(repost_of, 0) FROM posts
			WHERE author = wanted AND arrived > $2 AND arrived <= $3 AND NOT deleted ORDER BY arrived LIMIT $4) found
		LIMIT $4`, ids.Ints(authors), int64(after), int64(through), limit)
	if err != nil {
		return nil, fmt.Errorf("list backdated posts: %w", err)
	}
	return posts, nil
}

// Progress is how far delivery has got. Every post that arrived up to Through has been delivered,
// except as Lagging says.
type Progress struct {
	Through ids.Arrival
	Lagging []Lagging // each author once, in order
	Settled Settled

	RedisIdentity, RedisMarked int64 // from redis_state
}

// Lagging is an author whose posts have been delivered only up to an arrival.
type Lagging struct {
	Author  ids.User
	Through ids.Arrival
	Newest  ids.Post // of those that are pending
}

// Settled is an arrival up to which nothing at all is pending. It stays so in its epoch, until the
// Redis that holds the timelines changes.
type Settled struct {
	Through            ids.Arrival
	Epoch, RedisChange int64
}

// ProgressOptions say what kind of Progress is wanted.
type ProgressOptions struct {
	// Known is from an earlier Progress. It keeps the scans off finished rows, which last as long as any snapshot is open.
	Known    Settled
	AtLeast  ids.Arrival   // the least Through
	LagAfter time.Duration // how long a post may be pending before its author is lagging
	// If more authors are lagging, none is listed, and Through stops short of every pending post.
	MostLagging int
}

// The outbox is walked an author at a time, so a million posts by one cost no more than one does.
// It is not walked at all while delivery keeps up. A post's id is never above its arrival, so an
// author whose oldest post is above `through` is not lagging.
const progressQuery = `
	WITH RECURSIVE state AS MATERIALIZED (
		SELECT e.id AS epoch, r.change, r.identity, r.marked, CASE WHEN (e.id, r.change) = ($4, $5) THEN $6::bigint ELSE 0 END AS known
		FROM current_epoch e, redis_state r),
	line AS MATERIALIZED (
		SELECT settled, least(last_arrival, greatest(settled, $1, post_id_at(clock_timestamp() - $2::interval))) AS through
		FROM state, post_log, least(last_arrival,
			(SELECT min(since) FROM outbox WHERE since >= known), (SELECT min(since) FROM chunks WHERE since >= known)) settled),
	waiting (large, author, post) AS (
		(SELECT large, author, post FROM outbox WHERE (SELECT settled < through FROM line) ORDER BY large, author, post LIMIT 1)
		UNION ALL
		SELECT next.* FROM waiting w, LATERAL (
			SELECT large, author, post FROM outbox WHERE (large, author) > (w.large, w.author) ORDER BY large, author, post LIMIT 1) next)
	SELECT through, settled, epoch, change, identity, marked, (
		SELECT string_agg(int8send(author) || int8send(greatest(post - 1, settled)) || int8send(newest), '') FROM (
		SELECT author, min(posts[1]) AS post, max(posts[cardinality(posts)]) AS newest
		FROM chunks WHERE since >= settled AND since < line.through GROUP BY author
		UNION ALL
		SELECT author, post, (SELECT max(post) FROM outbox WHERE large = w.large AND author = w.author)
		FROM waiting w WHERE post <= line.through LIMIT $3::bigint + 1) lagging)
	FROM line, state`

// ReadProgress asks how far delivery has got.
func ReadProgress(ctx context.Context, db pg.Querier, opts ProgressOptions) (Progress, error) {
	rows, _ := db.Query(ctx, progressQuery, int64(opts.AtLeast), opts.LagAfter, opts.MostLagging,
		opts.Known.Epoch, opts.Known.RedisChange, int64(opts.Known.Through)) // the error comes through rows
	progress, err := pgx.CollectOneRow(rows, func(row pgx.CollectableRow) (p Progress, err error) {
		var lagging []byte
		err = row.Scan(&p.Through, &p.Settled.Through, &p.Settled.Epoch, &p.Settled.RedisChange, &p.RedisIdentity, &p.RedisMarked, &lagging)
		for row := range slices.Chunk(lagging, 3*8) {
			p.Lagging = append(p.Lagging, Lagging{Author: ids.At[ids.User](row, 0), Through: ids.At[ids.Arrival](row, 1), Newest: ids.At[ids.Post](row, 2)})
		}
		return p, err
	})
	if err != nil {
		return Progress{}, fmt.Errorf("read how far delivery has got: %w", err)
	}
	if len(progress.Lagging) > opts.MostLagging {
		progress.Through, progress.Lagging = progress.Settled.Through, nil
	}
	progress.Lagging = onceEach(progress.Lagging)
	return progress, nil
}

// onceEach joins the entries of an author, who can be in both queues, and in the outbox as well as in chunks.
func onceEach(entries []Lagging) (joined []Lagging) {
	slices.SortFunc(entries, func(a, b Lagging) int { return cmp.Compare(a.Author, b.Author) })
	for _, entry := range entries {
		if n := len(joined); n > 0 && joined[n-1].Author == entry.Author {
			joined[n-1].Through, joined[n-1].Newest = min(joined[n-1].Through, entry.Through), max(joined[n-1].Newest, entry.Newest)
		} else {
			joined = append(joined, entry)
		}
	}
	return joined
}
