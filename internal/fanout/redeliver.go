package fanout

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/fanout/queue"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/store/timeline"
)

// A Redis that has restarted or failed over may lack its last appends. Once a second, a checkpoint
// writes a watermark behind the appends made so far. Whoever meets new primaries reads their
// watermarks, and puts the later posts back in the outbox before anyone trusts them. Reads merge
// what is pending, so no timeline goes cold, except in a bucket that has no watermark.

// claimTimeout allows for looking through a backlog of millions.
const claimTimeout = 30 * time.Second

// ClaimRedis identifies the timelines' primaries. If they are not those that Postgres names, it
// owes again whatever they may have lost, and names them.
func (f *Fanout) ClaimRedis(ctx context.Context) error {
	timelines := f.deps.Timelines
	if err := timelines.Observe(ctx); err != nil {
		return err
	}
	if err := f.checkPostgres(ctx); err != nil {
		return err
	}
	identity := timelines.Identity()
	if named, err := f.isNamed(ctx, identity); named || err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, claimTimeout)
	defer cancel()
	marks, err := timelines.Watermarks(ctx)
	if err != nil {
		return err
	}
	// The watermarks count only if they came from those very primaries.
	if err := timelines.Observe(ctx); err != nil || identity == 0 || timelines.Identity() != identity {
		return cmp.Or(err, errRedisChanged)
	}
	var done takeover
	err = pg.LocalTx(ctx, f.deps.DB, func(tx pgx.Tx) (err error) {
		done, err = f.takeOver(ctx, tx, identity, marks)
		return err
	})
	if err != nil {
		return fmt.Errorf("take over new Redis primaries: %w", err)
	}
	if done.happened {
		f.deps.Metrics.CacheResets.Inc()
		f.deps.Metrics.Redelivered.Add(float64(done.redelivered))
		f.deps.Log.Info("found new Redis primaries", zap.Int("posts_to_redeliver", done.redelivered),
			zap.Int("cold_buckets", len(done.cold)), zap.Int("buckets", timeline.Buckets))
		for _, name := range queue.Names {
			f.Wake(name)
		}
	}
	return nil
}

// checkPostgres uses Redis as a witness of how far Postgres had got.
func (f *Fanout) checkPostgres(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	mark, err := f.deps.Timelines.AnyWatermark(ctx)
	if err != nil {
		return err
	}
	return f.deps.DB.CheckNoted(ctx, mark.Moment)
}

// isNamed reports whether Postgres names the primaries, and if so tells the timelines what to expect of them.
func (f *Fanout) isNamed(ctx context.Context, identity int64) (named bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	var marked int64
	if err := f.deps.DB.QueryRow(ctx, "SELECT identity = $1, marked FROM redis_state", identity).Scan(&named, &marked); err != nil {
		return false, fmt.Errorf("read which Redis is in use: %w", err)
	}
	if named {
		f.deps.Timelines.Expect(identity, marked)
	}
	return named, nil
}

// takeover is what naming new primaries took.
type takeover struct {
	happened    bool // false if another process was first
	redelivered int
	cold        []int // buckets
}

func (f *Fanout) takeOver(ctx context.Context, tx pgx.Tx, identity int64, marks []timeline.Marked) (done takeover, err error) {
	var last int64
	if err := tx.QueryRow(ctx, "SELECT identity FROM redis_state FOR UPDATE").Scan(&last); err != nil || last == identity {
		return done, err
	}
	done.happened = true
	for bucket := range timeline.Buckets {
		done.cold = append(done.cold, bucket)
	}
	// With both queues' turns held, nothing in the outbox can be sent to the old primaries meanwhile.
	if _, err := tx.Exec(ctx, "SELECT pg_advisory_xact_lock(hashtext('fanline'), hashtext(name)) FROM unnest(ARRAY[$1, $2]) name",
		string(queue.Small), string(queue.Large)); err != nil {
		return done, err
	}
	history, err := pg.ReadHistory(ctx, tx)
	if err != nil {
		return done, err
	}
	slices.SortFunc(marks, func(a, b timeline.Marked) int { return cmp.Compare(b.Through, a.Through) })
	for _, mark := range marks {
		if !history.Holds(mark.Moment) { // it speaks of deliveries that Postgres has since lost
			continue
		}
		lost, err := f.oweAgain(ctx, tx, mark.Watermark)
		if err != nil {
			return done, err
		}
		if lost > f.opts.Redeliveries { // and the rest are older still
			break
		}
		done.redelivered += lost
		done.cold = slices.DeleteFunc(done.cold, func(bucket int) bool { return slices.Contains(mark.Buckets, bucket) })
	}
	return done, nameRedis(ctx, tx, last, identity, done.cold)
}

// oweAgain finds the posts that a watermark does not cover and that are not wholly owed already. It
// returns how many, and puts them in the outbox unless they are more than Redeliveries.
func (f *Fanout) oweAgain(ctx context.Context, tx pgx.Tx, mark timeline.Watermark) (lost int, err error) {
	// A new seq has the dispatchers notice a row. If a post overtakes it, their next sweep does.
	err = tx.QueryRow(ctx, `
		WITH uncovered (id, author, arrival) AS (
			SELECT id, author, id FROM posts WHERE id > $1 AND arrived IS NULL AND NOT deleted
			UNION ALL
			SELECT id, author, arrived FROM posts WHERE arrived > $1 AND NOT deleted
			UNION ALL
			SELECT late.* FROM unnest($2::bigint[], $3::bigint[]) l (author, after), LATERAL (
				SELECT id, author, id FROM posts WHERE author = l.author AND live_id > l.after AND live_id <= $1 AND arrived IS NULL
				UNION ALL
				SELECT id, author, arrived FROM posts WHERE author = l.author AND arrived > l.after AND arrived <= $1 AND NOT deleted
				OFFSET 0) late),
		lost AS MATERIALIZED (
			SELECT * FROM uncovered p
			WHERE (SELECT pulled FROM tiers WHERE author = p.author) IS NOT TRUE
				AND (SELECT after = 0 FROM outbox WHERE large = false AND author = p.author AND post = p.id) IS NOT TRUE
				AND (SELECT after = 0 FROM outbox WHERE large = true AND author = p.author AND post = p.id) IS NOT TRUE
			LIMIT $4::int + 1),
		owed AS (
			INSERT INTO outbox (author, post, since, large)
			SELECT author, id, arrival - 1, (SELECT coalesce(sum(followers), 0) > $5::bigint FROM follower_counts WHERE author = lost.author)
			FROM lost WHERE (SELECT count(*) FROM lost) <= $4
			ON CONFLICT (large, author, post) DO UPDATE SET after = 0, seq = excluded.seq)
		SELECT count(*) FROM lost`,
		int64(mark.Through), ids.Ints(mark.Authors), ids.Ints(mark.After), f.opts.Redeliveries, f.opts.LargeAbove).Scan(&lost)
	return lost, err
}

// nameRedis records which primaries succeed the last, and makes the timelines in some buckets cold.
// It does nothing if others have succeeded them already.
func nameRedis(ctx context.Context, tx pgx.Tx, last, next int64, cold []int) error {
	_, err := tx.Exec(ctx, `
		WITH logged AS MATERIALIZED (SELECT log_changes($1, '{0}') AS seq FROM (SELECT FROM redis_state WHERE identity = $2 FOR UPDATE) held)
		UPDATE redis_state SET identity = $3, change = seq, marked = 0, cold_below = ARRAY(
			SELECT CASE WHEN bucket = ANY($4::int[]) THEN seq ELSE coalesce(cold_below[bucket + 1], 0) END
			FROM generate_series(0, $5 - 1) bucket ORDER BY bucket)
		FROM logged`, string(store.RedisChanged), last, next, cold, timeline.Buckets)
	return err
}
