package store

import (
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
// except that the Lagging authors may be owed from the given post on. An author may be listed more than once.
type Progress struct {
	Through ids.Arrival
	Lagging []Entry

	// The deliveries were made in this epoch's history, to this Redis.
	Epoch, RedisIdentity, RedisChange int64
}

// usualDelivery is how long a post may be pending before its author counts as lagging.
const usualDelivery = 250 * time.Millisecond

// The outbox is walked an author at a time, so a million posts by one cost no more than one does.
// It is not walked at all while delivery keeps up. A post's id is never above its arrival, so an
// author whose oldest post is above `through` is not lagging.
const progressQuery = `
	WITH RECURSIVE line AS MATERIALIZED (
		SELECT settled, least(last_arrival, greatest(settled, $1, post_id_at(clock_timestamp() - $2::interval))) AS through
		FROM post_log, least(last_arrival, (SELECT min(since) FROM outbox), (SELECT min(since) FROM chunks)) settled),
	waiting (large, author, post) AS (
		(SELECT large, author, post FROM outbox WHERE (SELECT settled < through FROM line) ORDER BY large, author, post LIMIT 1)
		UNION ALL
		SELECT next.* FROM waiting w, LATERAL (
			SELECT large, author, post FROM outbox WHERE (large, author) > (w.large, w.author) ORDER BY large, author, post LIMIT 1) next)
	SELECT settled, through, e.id, r.identity, r.change, (SELECT string_agg(int8send(post) || int8send(author), '') FROM (
		SELECT author, min(posts[1]) AS post FROM chunks WHERE since < line.through GROUP BY author
		UNION ALL
		SELECT author, post FROM waiting WHERE post <= line.through LIMIT $3::bigint + 1) lagging)
	FROM line, current_epoch e, redis_state r`

// ReadProgress returns a Progress through atLeast or later. If that would list more than mostLagging
// authors, it returns one that lists none, through the last post before any pending one.
func ReadProgress(ctx context.Context, db pg.Querier, atLeast ids.Arrival, mostLagging int) (Progress, error) {
	type row struct {
		Settled, Through                  ids.Arrival
		Epoch, RedisIdentity, RedisChange int64
		Lagging                           []byte
	}
	rows, _ := db.Query(ctx, progressQuery, int64(atLeast), usualDelivery, mostLagging) // the error comes through rows
	found, err := pgx.CollectOneRow(rows, pgx.RowToStructByPos[row])
	if err != nil {
		return Progress{}, fmt.Errorf("read how far delivery has got: %w", err)
	}
	progress := Progress{
		Through: found.Through, Lagging: UnpackEntries(found.Lagging),
		Epoch: found.Epoch, RedisIdentity: found.RedisIdentity, RedisChange: found.RedisChange,
	}
	if len(progress.Lagging) > mostLagging {
		progress.Through, progress.Lagging = found.Settled, nil
	}
	return progress, nil
}

// UnpackEntries reads pairs of a packed id and a packed author.
func UnpackEntries(packed []byte) (entries []Entry) {
	for pair := range slices.Chunk(packed, 16) {
		entries = append(entries, Entry{ID: ids.At[ids.Post](pair, 0), Author: ids.At[ids.User](pair, 1)})
	}
	return entries
}
