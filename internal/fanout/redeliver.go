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
	"github.com/fanline/fanline/internal/platform/wake"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/store/timeline"
)

// A Redis that has restarted or failed over may lack its last appends. Once a second, a checkpoint
// writes a watermark behind the appends made so far. Whoever meets new primaries reads their
// watermarks, and puts the later posts back in the outbox before anyone trusts them. Reads merge
// what is pending, so no timeline goes cold, except in a bucket that has no watermark.

const (
	checkpointEvery = time.Second
	// mostLagging is how many authors a watermark may name as exceptions.
	mostLagging = 100
	// claimTimeout allows for looking through a backlog of millions.
	claimTimeout = 30 * time.Second
)

// KeepCheckpoints makes checkpoints until ctx ends. Any number of processes may, and take turns.
func (f *Fanout) KeepCheckpoints(ctx context.Context) {
	for failing := false; ctx.Err() == nil; wake.Sleep(ctx, checkpointEvery, nil) {
		while := checkpointEvery * 9 / 10
		if f.deps.Timelines.Identity() == 0 { // leave it to a process that can also write the watermark
			while = 3 * checkpointEvery
		}
		err := f.Checkpoint(ctx, while)
		if err != nil && !failing && ctx.Err() == nil {
			f.deps.Log.Warn("cannot make a checkpoint; a restart or failover would now cost more", zap.Error(err))
		}
		failing = err != nil
	}
}

// Checkpoint notes in Postgres how far its epoch has got, and in Redis how far delivery has. It does
// nothing if there has been a checkpoint in the last while.
func (f *Fanout) Checkpoint(ctx context.Context, while time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()
	var mark timeline.Watermark
	var progress store.Progress
	var due bool
	err := pg.LocalTx(ctx, f.deps.DB, func(tx pgx.Tx) (err error) {
		if mark.Moment, due, err = pg.NoteProgress(ctx, tx, while); due {
			progress, err = store.ReadProgress(ctx, tx, 0, mostLagging)
		}
		return err
	})
	if err != nil || !due {
		return err
	}
	mark.Through = progress.Through
	for _, oldest := range progress.Lagging {
		mark.Authors, mark.From = append(mark.Authors, oldest.Author), append(mark.From, oldest.ID)
	}
	return f.deps.Timelines.SetWatermark(ctx, progress.RedisIdentity, mark)
}

// ClaimRedis identifies the timelines' primaries. If they are not those that Postgres names, it
// owes again whatever they may have lost, and names them.
func (f *Fanout) ClaimRedis(ctx context.Context) error {
	timelines := f.deps.Timelines
	if err := timelines.Observe(ctx); err != nil {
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
			zap.Int("warm_buckets", len(done.warm)), zap.Int("buckets", timeline.Buckets))
		for _, name := range queue.Names {
			f.Wake(name)
		}
	}
	return nil
}

func (f *Fanout) isNamed(ctx context.Context, identity int64) (named bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if err := f.deps.DB.QueryRow(ctx, "SELECT identity = $1 FROM redis_state", identity).Scan(&named); err != nil {
		return false, fmt.Errorf("read which Redis is in use: %w", err)
	}
	return named, nil
}

// takeover is what naming new primaries took.
type takeover struct {
	happened    bool // false if another process was first
	redelivered int
	warm        []int // the buckets whose timelines are kept
}

func (f *Fanout) takeOver(ctx context.Context, tx pgx.Tx, identity int64, marks []timeline.Marked) (done takeover, err error) {
	err = tx.QueryRow(ctx, "SELECT identity <> $1 FROM redis_state FOR UPDATE", identity).Scan(&done.happened)
	if err != nil || !done.happened {
		return done, err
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
		done.redelivered, done.warm = done.redelivered+lost, append(done.warm, mark.Buckets...)
	}
	_, err = tx.Exec(ctx, `
		WITH logged AS MATERIALIZED (SELECT log_changes($1, '{0}') AS seq)
		UPDATE redis_state SET identity = $2, change = seq, cold_below = ARRAY(
			SELECT CASE WHEN bucket = ANY($3::int[]) THEN coalesce(cold_below[bucket + 1], 0) ELSE seq END
			FROM generate_series(0, $4 - 1) bucket ORDER BY bucket)
		FROM logged`, string(store.RedisChanged), identity, done.warm, timeline.Buckets)
	return done, err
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
			SELECT late.* FROM (SELECT author, min(post) AS post FROM unnest($2::bigint[], $3::bigint[]) l (author, post) GROUP BY author) l,
			LATERAL (
				SELECT id, author, coalesce(arrived, id) FROM posts
				WHERE author = l.author AND live_id BETWEEN l.post AND $1 AND coalesce(arrived, id) <= $1 OFFSET 0) late),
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
		int64(mark.Through), ids.Ints(mark.Authors), ids.Ints(mark.From), f.opts.Redeliveries, f.opts.LargeAbove).Scan(&lost)
	return lost, err
}
