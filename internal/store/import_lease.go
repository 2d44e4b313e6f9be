package store

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/platform/wake"
)

const (
	// leaseTerm is how long an import may be silent before one that is waiting takes its turn.
	leaseTerm  = 5 * time.Second
	renewEvery = time.Second
	waitPoll   = 200 * time.Millisecond
	// releaseTimeout bounds the cleaning up, which goes on after the import is cancelled.
	releaseTimeout = time.Minute
)

// importLease is one import's turn at the staging tables. It is a row and not a lock, so it needs
// no open transaction and no session of its own, and a stalled holder keeps nobody waiting for long.
// Such a holder may wake and carry on, so each of its transactions checks the lease first.
type importLease struct {
	db           *pg.DB
	holder       string
	stopRenewing context.CancelFunc
}

// takeImportLease waits for the turn, and keeps it until release.
func takeImportLease(ctx context.Context, db *pg.DB) (*importLease, error) {
	l := &importLease{db: db, holder: rand.Text()}
	for {
		var taken bool
		err := pg.LocalTx(ctx, db, func(tx pgx.Tx) error {
			// A renewal far in the future was stamped by a clock that was fast. A locked lease is in use.
			_, err := tx.Exec(ctx, `
				DELETE FROM import_lease WHERE holder = (
					SELECT holder FROM import_lease WHERE abs(extract(epoch FROM now() - renewed_at)) > $1::float8 FOR UPDATE SKIP LOCKED)`,
				leaseTerm.Seconds())
			if err != nil {
				return err
			}
			tag, err := tx.Exec(ctx, "INSERT INTO import_lease VALUES ($1) ON CONFLICT DO NOTHING", l.holder)
			taken = tag.RowsAffected() == 1
			return err
		})
		if err != nil {
			return nil, err
		}
		if taken {
			break
		}
		if !wake.Sleep(ctx, waitPoll, nil) {
			return nil, ctx.Err()
		}
	}
	ctx, l.stopRenewing = context.WithCancel(ctx)
	go func() {
		for wake.Sleep(ctx, renewEvery, nil) {
			// If this fails for long enough to matter, the import's next transaction says so.
			_, _ = db.Exec(ctx, "UPDATE import_lease SET renewed_at = now() WHERE holder = $1", l.holder)
		}
	}()
	return l, nil
}

// tx runs fn in a transaction, unless the lease has passed to another import.
func (l *importLease) tx(ctx context.Context, fn func(pgx.Tx) error) error {
	return pg.LocalTx(ctx, l.db, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "SELECT hold_import_lease($1)", l.holder); err != nil {
			return err
		}
		return fn(tx)
	})
}

// exec is tx for statements that return nothing.
func (l *importLease) exec(ctx context.Context, sql string, args ...any) error {
	return l.tx(ctx, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, sql, args...)
		return err
	})
}

// release empties the staging tables and ends the turn, if it is still this import's.
func (l *importLease) release(ctx context.Context) error {
	l.stopRenewing()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	return pg.LocalTx(ctx, l.db, func(tx pgx.Tx) error {
		_, err := tx.Exec(ctx, "WITH ended AS (DELETE FROM import_lease WHERE holder = $1 RETURNING true) SELECT clear_import() FROM ended", l.holder)
		return err
	})
}
