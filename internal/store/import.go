package store

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"iter"
	"math"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/fanline/fanline/internal/platform/pg"
)

//go:embed import_plan.sql
var planImport string

const (
	// importBatch is how many steps, each a post or a kilobyte, are stored in one hold of the order lock.
	importBatch = 1000
	// maxStalls is how many plans in a row may be overtaken before they store anything.
	maxStalls = 5
)

// ImportOptions adjust an import, and hear how it is going.
type ImportOptions struct {
	// DryRun makes the plan and counts its posts, but stores none.
	DryRun bool
	// UnknownParents takes a reply to a post that is nowhere to be found as a reply to someone unknown.
	UnknownParents bool
	// RestoreRemoved stores even the posts whose delete arrived before they did.
	RestoreRemoved bool

	Storing func(done, total int64) // optional
	Refused func(line int, reason error)
}

// Imported counts what became of an import's rows.
type Imported struct {
	Added   int
	Erased  int // left out, because they would undo an erasure
	Removed int // left out, because their delete arrived first
}

// postImport is one run of Import.
type postImport struct {
	opts   ImportOptions
	lease  *importLease
	counts Imported
}

// Import stores the checked rows that are not stored yet, without fanning them out. If rows yields
// an error, it stores none.
//
// The rows are staged in Postgres, where one plan resolves their references and chooses their
// ids. The plan is carried out in short batches, and made again if a live write overtakes it.
func (p *Posts) Import(ctx context.Context, rows iter.Seq2[Row, error], opts ImportOptions) (Imported, error) {
	lease, err := takeImportLease(ctx, p.db)
	if err != nil {
		return Imported{}, fmt.Errorf("wait for other imports: %w", err)
	}
	im := postImport{opts: opts, lease: lease}
	err = im.run(ctx, rows)
	return im.counts, errors.Join(err, lease.release(ctx))
}

func (im *postImport) run(ctx context.Context, rows iter.Seq2[Row, error]) error {
	if err := im.stage(ctx, rows); err != nil {
		return err
	}
	if im.opts.DryRun {
		if err := im.countPlanned(ctx); err != nil {
			return err
		}
		return im.report(ctx)
	}
	for stalls := 0; stalls < maxStalls; stalls++ {
		before := im.counts.Added
		err := im.carryOut(ctx)
		if err == nil {
			// What the plan found stored may not have reached a standby yet. The lease shows that this is the same server.
			if err := pg.Write(ctx, im.lease.db, "SELECT hold_import_lease($1)", im.lease.holder); err != nil {
				return err
			}
			return im.report(ctx)
		}
		if !errors.Is(err, pg.ErrRaced) {
			return err
		}
		if im.counts.Added > before {
			stalls = 0
		}
		if err := im.lease.exec(ctx, "SELECT leave_out(0, $1)", int64(math.MaxInt64)); err != nil {
			return err
		}
	}
	return errors.New("live writes keep taking the same ids; run the import again")
}

func (im *postImport) stage(ctx context.Context, rows iter.Seq2[Row, error]) error {
	var now time.Time
	err := im.lease.tx(ctx, func(tx pgx.Tx) error { return tx.QueryRow(ctx, "SELECT now(), clear_import()").Scan(&now, nil) })
	if err != nil {
		return err
	}
	// One chunk is copied while the next is read. Each is short, so neither a slow source nor a slow link holds locks for long.
	const mostRows, mostBytes = 5000, 1 << 20
	var chunk []Row
	var size int
	copier, copying := errgroup.WithContext(ctx)
	copier.SetLimit(1)
	flush := func() {
		full := chunk
		chunk, size = nil, 0
		copier.Go(func() error { return im.copy(copying, full, now) })
	}
	for row, err := range rows {
		if err != nil {
			return errors.Join(err, copier.Wait())
		}
		chunk, size = append(chunk, row), size+len(row.Body)+len(row.Data)
		if len(chunk) == mostRows || size > mostBytes {
			if flush(); copying.Err() != nil {
				return copier.Wait()
			}
		}
	}
	if chunk != nil {
		flush()
	}
	return copier.Wait()
}

// copy stages a chunk of rows. Those of erased users are gone again before anyone can see them.
func (im *postImport) copy(ctx context.Context, chunk []Row, now time.Time) error {
	return im.lease.tx(ctx, func(tx pgx.Tx) error {
		source := pgx.CopyFromSlice(len(chunk), func(i int) ([]any, error) { return chunk[i].values(now, im.opts), nil })
		if _, err := tx.CopyFrom(ctx, pgx.Identifier{"import_rows"}, importColumns, source); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, "SELECT leave_out($1, $2)", chunk[0].Line, chunk[len(chunk)-1].Line)
		return err
	})
}

// plan fills import_steps and import_refusals, and returns the last step.
func (im *postImport) plan(ctx context.Context) (last int64, err error) {
	err = im.lease.tx(ctx, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, planImport); err != nil {
			return err
		}
		return tx.QueryRow(ctx, "SELECT coalesce(max(step), 0) FROM import_steps").Scan(&last)
	})
	return last, err
}

// countPlanned makes a plan, and counts as added what import_posts would.
func (im *postImport) countPlanned(ctx context.Context) error {
	if _, err := im.plan(ctx); err != nil {
		return err
	}
	return im.lease.tx(ctx, func(tx pgx.Tx) error {
		return tx.QueryRow(ctx, `
			SELECT count(*) FILTER (WHERE NOT repost) + count(DISTINCT (author, target)) FILTER (WHERE repost AND NOT EXISTS (
				SELECT FROM named_posts p
				WHERE repost_of = target AND p.author = (SELECT id FROM users WHERE name = r.author) AND NOT deleted AND NOT gone))
			FROM import_steps JOIN import_rows r USING (line) WHERE NOT stand_in`).Scan(&im.counts.Added)
	})
}

// carryOut makes a plan and follows it, to its end or to pg.ErrRaced.
func (im *postImport) carryOut(ctx context.Context) error {
	last, err := im.plan(ctx)
	if err != nil {
		return err
	}
	for after := int64(0); after < last; after += importBatch {
		if im.opts.Storing != nil {
			im.opts.Storing(after, last)
		}
		through := after + importBatch
		// New users are committed first, or whoever else names one would wait for the whole batch.
		err := im.lease.tx(ctx, func(tx pgx.Tx) error {
			if err := digestReferrers(ctx, tx, after, through); err != nil {
				return err
			}
			_, err := tx.Exec(ctx, "SELECT import_users($1, $2)", after, through)
			return err
		})
		if err != nil {
			return err
		}
		type outcome struct {
			Added     int
			Overtaken bool
		}
		outcomes, err := pg.WriteQuery[outcome](ctx, im.lease.db, `
			WITH batch AS MATERIALIZED (SELECT * FROM import_posts($1, $2, $3)),
			logged AS MATERIALIZED (SELECT authors, log_changes('import', ARRAY[newest]) AS change FROM batch WHERE authors IS NOT NULL),
			noted AS (
				INSERT INTO backfills SELECT unnest(authors), change FROM logged
				ON CONFLICT (author) DO UPDATE SET change = excluded.change)
			SELECT added, overtaken FROM batch`, im.lease.holder, after, through)
		if err != nil {
			return err
		}
		if im.counts.Added += outcomes[0].Added; outcomes[0].Overtaken {
			return pg.ErrRaced
		}
	}
	return nil
}

// digestReferrers gives replies and reposts their digests, which cover ids that the plan chose.
func digestReferrers(ctx context.Context, tx pgx.Tx, after, through int64) error {
	rows, _ := tx.Query(ctx, `
		SELECT step, external_id, coalesce(actor, ''), body, data, score, CASE WHEN dated THEN at END,
			CASE WHEN repost THEN 0 ELSE target END, CASE WHEN repost THEN target ELSE 0 END
		FROM import_steps JOIN import_rows r USING (line)
		WHERE step > $1 AND step <= $2 AND target IS NOT NULL AND external_id IS NOT NULL AND r.digest IS NULL`, after, through)
	var steps []int64
	digests, err := pgx.CollectRows(rows, func(row pgx.CollectableRow) ([]byte, error) {
		var d Draft
		var step int64
		var at *time.Time
		err := row.Scan(&step, &d.ExternalID, &d.Actor, &d.Body, (*[]byte)(&d.Data), &d.Score, &at, &d.ReplyTo, &d.RepostOf)
		if at != nil {
			d.CreatedAt = *at
		}
		steps = append(steps, step)
		return d.Digest(), err
	})
	if err != nil || len(steps) == 0 {
		return err
	}
	_, err = tx.Exec(ctx, `
		UPDATE import_steps s SET digest = d.digest FROM unnest($1::bigint[], $2::bytea[]) d (step, digest) WHERE s.step = d.step`, steps, digests)
	return err
}

// report counts the rows that were left out, and tells of those that the last plan refused.
func (im *postImport) report(ctx context.Context) error {
	return im.lease.tx(ctx, func(tx pgx.Tx) error {
		err := tx.QueryRow(ctx, "SELECT count(*) FILTER (WHERE erased), count(*) FILTER (WHERE NOT erased) FROM import_left_out WHERE counted").
			Scan(&im.counts.Erased, &im.counts.Removed)
		if err != nil {
			return err
		}
		var line int
		var reason string
		rows, _ := tx.Query(ctx, "SELECT line, reason FROM import_refusals JOIN import_rows USING (line) ORDER BY line")
		_, err = pgx.ForEachRow(rows, []any{&line, &reason}, func() error {
			im.opts.Refused(line, errors.New(reason))
			return nil
		})
		return err
	})
}
