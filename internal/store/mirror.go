package store

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/batch"
	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/metrics"
	"github.com/fanline/fanline/internal/pg"
)

// maxCatchUp is how many posts or changes a mirror replays. Further behind, it starts afresh.
const maxCatchUp = 20_000

// Mirror keeps a process's Cache exact. Posts and changes become visible in order, so the lookup
// that starts each read also fetches what is new since the last one. Nobody sends invalidations.
type Mirror struct {
	// OnPosts, if set before first use, hears of new posts before any Voucher covers them.
	// It gets nil when some were missed.
	OnPosts func([]Entry)

	posts   *Posts
	metrics *metrics.Set
	lookups batch.Batcher[string, Voucher]
	cache   atomic.Pointer[Cache]
	// The rest is touched only by vouch, which never runs twice at once.
	head  Head
	quiet bool // last time nothing was new or pending, so the cheaper query may do
}

// Head is the state of the whole system at one instant.
type Head struct {
	Epoch   int64    // what was cached under another epoch is cold
	Redis   int64    // the identity of the Redis that holds this epoch's timelines
	Newest  ids.Post // every later post will have a higher id, unless it is backdated
	Settled ids.Post // every post up to here is delivered
	Change  int64    // the last entry in the log of changes
	// Unsettled is the posts after Settled, ascending. It lacks none above UnsettledFloor.
	Unsettled      []Entry
	UnsettledFloor ids.Post
	*Cache         // at least as new as the rest
}

// Voucher is Postgres's word, given after the request began, on which cached data still holds.
type Voucher struct {
	Head
	Reader Reader
}

// NewMirror returns an empty Mirror of posts.
func NewMirror(posts *Posts, m *metrics.Set) *Mirror {
	mirror := &Mirror{posts: posts, metrics: m}
	mirror.lookups = batch.Batcher[string, Voucher]{Run: mirror.vouch, Timeout: 2 * time.Second, Max: 500}
	return mirror
}

// Cache returns the present Cache, which nothing vouches for, or nil before the first Vouch.
func (m *Mirror) Cache() *Cache { return m.cache.Load() }

// Vouch brings the mirror up to date and looks up a user, who may be "" for nobody.
// Concurrent calls share one round trip.
func (m *Mirror) Vouch(ctx context.Context, name string) (Voucher, error) {
	v, err := m.lookups.Do(ctx, name)
	if err != nil {
		return v, fmt.Errorf("check the caches against Postgres: %w", err)
	}
	return v, nil
}

// After a failover or a restore, versions that caches have seen may be issued again. So the epoch
// also covers what each kind changes: the server's start (a failover, or restored files), the
// database (a copy from a template), the table's file (a dump) and the row's writer (a dump of
// data alone).
const headQuery = `
	SELECT epoch # hashtextextended(concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()),
			(SELECT oid FROM pg_database WHERE datname = current_database()), pg_relation_filenode('users'), xmin), 0),
		redis, pg_is_in_recovery(),
		(SELECT coalesce(max(id), 0) FROM posts), (SELECT coalesce(max(seq), 0) FROM changes)`

// postsQuery adds to headQuery the oldest pending work and the new posts. Bounding by the last
// Settled skips the index entries of finished work.
const postsQuery = `,
	(SELECT least(waiting, (SELECT min(since) FROM chunks WHERE since >= $2 AND since < coalesce(waiting, 9223372036854775807)))
		FROM (SELECT min(since) FROM outbox WHERE since >= $2 OFFSET 0) o (waiting)),
	(SELECT string_agg(int8send(id) || int8send(author) || int8send(coalesce(repost_of, 0)), '')
		FROM (SELECT id, author, repost_of FROM posts WHERE id > $1 ORDER BY id LIMIT $3) tail)`

func (m *Mirror) vouch(ctx context.Context, names []string) ([]Voucher, error) {
	var (
		next     Head
		standby  bool
		pending  *int64
		tail     []byte
		vouchers = make([]Voucher, len(names))
		queries  pgx.Batch
	)
	sql, args, into := headQuery, []any{}, []any{&next.Epoch, &next.Redis, &standby, (*int64)(&next.Newest), &next.Change}
	if !m.quiet {
		most := maxCatchUp
		if m.head.Cache == nil {
			most = 0
		}
		sql, args, into = headQuery+postsQuery, []any{int64(m.head.Newest), int64(m.head.Settled), most}, append(into, &pending, &tail)
	}
	// The head comes first: a post settled by then was pushed under the edges of the version read next.
	queries.Queue(sql+" FROM cache_state", args...).QueryRow(func(row pgx.Row) error { return row.Scan(into...) })
	readers := queueReaders(&queries, names)
	if err := m.posts.db.SendBatch(ctx, &queries).Close(); err != nil {
		return nil, err
	}
	if standby { // a pooler has changed servers
		return nil, pg.ErrStandby
	}
	if m.head.Cache != nil && next.Epoch != m.head.Epoch {
		m.head, m.quiet = Head{}, false // history may have gone back, so the bounds just used mean nothing
		return m.vouch(ctx, names)
	}
	if m.quiet && next.Newest != m.head.Newest {
		m.quiet = false
		return m.vouch(ctx, names)
	}
	next.Settled = next.Newest
	if pending != nil {
		next.Settled = min(next.Newest, ids.Post(*pending))
	}
	quiet := next.Settled == m.head.Newest && next.Newest == m.head.Newest
	if err := m.advance(ctx, next, ids.Unpack[int64](tail)); err != nil {
		return nil, err
	}
	m.quiet = quiet
	for i := range vouchers {
		vouchers[i] = Voucher{m.head, readers[i]}
	}
	return vouchers, nil
}

// advance moves to next. tail holds an id, an author and an original for each new post.
func (m *Mirror) advance(ctx context.Context, next Head, tail []int64) (err error) {
	behind := next.Change - m.head.Change
	whole := m.head.Cache != nil && len(tail) < 3*maxCatchUp && behind < maxCatchUp
	var changes []change
	if whole && behind > 0 {
		changes, err = pg.Query[change](ctx, m.posts.db, "SELECT seq, kind, subject FROM changes WHERE seq > $1 AND seq <= $2 ORDER BY seq",
			m.head.Change, next.Change)
		if err != nil {
			return err
		}
	}

	var fresh []Entry
	if whole && int64(len(changes)) == behind && !m.head.bloated() {
		next.Cache = m.head.Cache
		if behind > 0 || len(tail) > 0 {
			next.apply(next.Newest, changes)
		}
		fresh = make([]Entry, 0, len(tail)/3)
		for ; len(tail) > 0; tail = tail[3:] {
			entry := Entry{ids.Post(tail[0]), ids.User(tail[1])}
			next.add(entry, ids.Post(tail[2]))
			fresh = append(fresh, entry)
		}
		next.keepUnsettled(append(m.head.Unsettled, fresh...), m.head.UnsettledFloor)
	} else {
		next.UnsettledFloor = next.Newest
		if next.Cache, err = newCache(ctx, m.posts, next.Newest, m.metrics); err != nil {
			return err
		}
	}
	if m.OnPosts != nil {
		m.OnPosts(fresh)
	}
	m.head = next
	m.cache.Store(next.Cache)
	return nil
}

// keepUnsettled drops from the front only, since vouchers still hold the slice.
func (h *Head) keepUnsettled(posts []Entry, floor ids.Post) {
	for len(posts) > 0 && (posts[0].ID <= h.Settled || len(posts) > maxCatchUp) {
		floor, posts = posts[0].ID, posts[1:]
	}
	h.Unsettled, h.UnsettledFloor = posts, floor
}
