package store

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/jackc/pgx/v5"
	"golang.org/x/sync/errgroup"

	"github.com/fanline/fanline/internal/pg"
)

//go:embed import_plan.sql
var planImport string

const (
	// importBatch is how many steps, each a post or a kilobyte, are stored in one hold of the order lock.
	importBatch = 1000
	// maxStalls is how many plans in a row may be overtaken before they store anything.
	maxStalls = 5

	clearImport = "TRUNCATE import_rows, import_names, import_steps, import_refusals"
)

// ImportObserver hears how an import is going.
type ImportObserver struct {
	Storing func(done, total int64) // optional
	Refused func(line int, reason error)
}

// Import stores the checked rows that are not stored yet, without fanning them out, and reports
// how many. If rows yields an error, it stores none.
//
// The rows are staged in Postgres, where one plan resolves their references and chooses their
// ids. The plan is carried out in short batches, and made again if a live write overtakes it.
func (p *Posts) Import(ctx context.Context, rows iter.Seq2[Row, error], observer ImportObserver) (added int, err error) {
	if p.db.Config().MaxConns < 2 {
		return 0, errors.New("importing posts takes two connections; raise pool_max_conns in FANLINE_POSTGRES_URL")
	}
	// The transaction only holds the lock, which a pooler allows and a crash releases.
	err = pgx.BeginFunc(ctx, p.db, func(guard pgx.Tx) (err error) {
		var now time.Time
		_, err = guard.Exec(ctx, "SET LOCAL idle_in_transaction_session_timeout = 0; SELECT pg_advisory_xact_lock(hashtext('fanline'), 1)")
		if err == nil {
			err = p.db.QueryRow(ctx, "SELECT now()").Scan(&now)
		}
		if err != nil {
			return err
		}
		defer func() {
			_, cleared := p.db.Exec(context.WithoutCancel(ctx), clearImport)
			err = errors.Join(err, cleared)
		}()
		if err := p.stage(ctx, rows, now); err != nil {
			return err
		}
		for stalls := 0; stalls < maxStalls; stalls++ {
			n, err := p.carryOut(ctx, observer)
			switch added += n; {
			case err == nil:
				return p.reportRefusals(ctx, observer)
			case !errors.Is(err, pg.ErrRaced):
				return err
			case n > 0:
				stalls = 0
			}
		}
		return errors.New("live writes keep taking the same ids; run the import again")
	})
	if err != nil {
		return added, fmt.Errorf("import posts: %w", err)
	}
	return added, nil
}

func (p *Posts) stage(ctx context.Context, rows iter.Seq2[Row, error], now time.Time) error {
	if _, err := p.db.Exec(ctx, clearImport); err != nil {
		return err
	}
	// One batch is copied while the next is read. Each is short, so a slow source holds no snapshot.
	const mostRows, mostBytes = 10_000, 8 << 20
	var batch [][]any
	var size int
	copier, copying := errgroup.WithContext(ctx)
	copier.SetLimit(1)
	flush := func() {
		source := pgx.CopyFromRows(batch)
		batch, size = nil, 0
		copier.Go(func() error {
			_, err := p.db.CopyFrom(copying, pgx.Identifier{"import_rows"}, importColumns, source)
			return err
		})
	}
	for row, err := range rows {
		if err != nil {
			return errors.Join(err, copier.Wait())
		}
		batch, size = append(batch, row.values(now)), size+len(row.Body)+len(row.Data)
		if len(batch) == mostRows || size > mostBytes {
			if flush(); copying.Err() != nil {
				break
			}
		}
	}
	flush()
	return copier.Wait()
}

// carryOut makes a plan and follows it, to its end or to pg.ErrRaced.
func (p *Posts) carryOut(ctx context.Context, observer ImportObserver) (added int, err error) {
	if _, err := p.db.Exec(ctx, planImport); err != nil { // statements sent together are one transaction
		return 0, err
	}
	if err := p.createNamedUsers(ctx); err != nil {
		return 0, err
	}
	var last int64
	if err := p.db.QueryRow(ctx, "SELECT coalesce(max(step), 0) FROM import_steps").Scan(&last); err != nil {
		return 0, err
	}
	for after := int64(0); after < last; after += importBatch {
		if observer.Storing != nil {
			observer.Storing(after, last)
		}
		if err := p.digestReferrers(ctx, after, after+importBatch); err != nil {
			return added, err
		}
		var n int
		var overtaken bool
		err := pg.Retry(func() error {
			// Passing an argument through cold makes the epoch's row lock come before the order lock.
			return p.db.QueryRow(ctx, "WITH cold AS ("+NewEpoch+" RETURNING $1::bigint AS after) SELECT i.* FROM cold, import_posts(after, $2) i",
				after, after+importBatch).Scan(&n, &overtaken)
		})
		if err != nil {
			return added, err
		}
		if added += n; overtaken {
			return added, pg.ErrRaced
		}
	}
	return added, nil
}

// createNamedUsers creates the users that the plan needs, a few at a time so that no live write waits long.
func (p *Posts) createNamedUsers(ctx context.Context) error {
	for more := true; more; {
		err := pg.Retry(func() error {
			tag, err := p.db.Exec(ctx, `
				WITH next AS (DELETE FROM import_names WHERE batch = (SELECT min(batch) FROM import_names) RETURNING names)
				SELECT create_users(names) FROM next`)
			more = tag.RowsAffected() > 0
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// digestReferrers gives replies and reposts their digests, which cover ids that the plan chose.
func (p *Posts) digestReferrers(ctx context.Context, after, through int64) error {
	rows, _ := p.db.Query(ctx, `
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
	_, err = p.db.Exec(ctx, `
		UPDATE import_steps s SET digest = d.digest FROM unnest($1::bigint[], $2::bytea[]) d (step, digest) WHERE s.step = d.step`, steps, digests)
	return err
}

func (p *Posts) reportRefusals(ctx context.Context, observer ImportObserver) error {
	var line int
	var reason string
	rows, _ := p.db.Query(ctx, "SELECT line, reason FROM import_refusals ORDER BY line")
	_, err := pgx.ForEachRow(rows, []any{&line, &reason}, func() error {
		observer.Refused(line, errors.New(reason))
		return nil
	})
	return err
}
