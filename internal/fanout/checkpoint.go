package fanout

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"
	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/platform/wake"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/store/timeline"
)

const (
	checkpointEvery = time.Second
	// mostLooked bounds the lagging authors that a checkpoint looks through.
	mostLooked = 2000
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
			progress, err = store.ReadProgress(ctx, tx, store.ProgressOptions{Known: *f.settled.Load(), LagAfter: f.opts.LagAfter, MostLagging: mostLooked})
		}
		return err
	})
	if err != nil || !due {
		return err
	}
	f.settled.Store(&progress.Settled)
	mark.Through = progress.Through
	// Those furthest behind are named as exceptions, and the watermark stops short of the rest.
	slices.SortFunc(progress.Lagging, func(a, b store.Lagging) int { return cmp.Compare(a.Through, b.Through) })
	for i, lagging := range progress.Lagging {
		if i == f.opts.MostLagging {
			mark.Through = lagging.Through
			break
		}
		mark.Authors, mark.After = append(mark.Authors, lagging.Author), append(mark.After, lagging.Through)
	}
	if err := f.setWatermark(ctx, mark, progress); !errors.Is(err, timeline.ErrOtherPrimaries) { // ClaimRedis sees to those
		return err
	}
	return nil
}

// setWatermark writes the watermark, and records that it has. First it makes cold any bucket that
// has gone back on the same server. A restore there may still be under way, a key at a time, so
// nothing can say what it has lost.
func (f *Fanout) setWatermark(ctx context.Context, mark timeline.Watermark, progress store.Progress) error {
	identity := progress.RedisIdentity
	wentBack, err := f.deps.Timelines.SetWatermark(ctx, identity, mark, progress.RedisMarked)
	if err != nil {
		return err
	}
	if len(wentBack) > 0 {
		f.deps.Log.Warn("Redis was emptied or restored while it ran; its timelines are cold", zap.Int("buckets", len(wentBack)))
		if err := pg.LocalTx(ctx, f.deps.DB, func(tx pgx.Tx) error { return nameRedis(ctx, tx, identity, identity, wentBack) }); err != nil {
			return err
		}
		if _, err := f.deps.Timelines.SetWatermark(ctx, identity, mark, 0); err != nil {
			return err
		}
	}
	// Losing this commit in a crash only lowers what is expected of Redis.
	_, err = f.deps.DB.Exec(ctx, `
		UPDATE redis_state SET marked = $1 FROM set_config('synchronous_commit', 'off', true) WHERE identity = $2 AND change = $3`,
		mark.Moment.Tick, identity, progress.Settled.RedisChange)
	return err
}
