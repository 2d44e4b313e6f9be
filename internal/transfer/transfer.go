// Package transfer moves edges and posts between files and Postgres. It needs no Redis, and is
// safe to run against a live system.
package transfer

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/fanline/fanline/internal/config"
	"github.com/fanline/fanline/internal/tabular"
)

// Importer loads files. Imports only add, so running one again is harmless.
type Importer struct {
	DB     *pgxpool.Pool
	Config config.Config
	// Progress, if set, hears how much of a file that has been read is stored.
	Progress func(done, total int64)
}

// maxListed bounds the refusals that a Report keeps.
const maxListed = 100

// Report says what became of a file. Its counts are of edges or of posts.
type Report struct {
	Layout   tabular.Layout
	Read     int
	Added    int
	Blocked  int // follows that a block rules out
	Refused  int
	Refusals []*tabular.RowError // the first few
}

// Present counts what was stored before, or came earlier in the file.
func (r *Report) Present() int { return r.Read - r.Added - r.Blocked - r.Refused }

// refuse records a row that was left out.
func (r *Report) refuse(line int, reason error) {
	if r.Refused++; len(r.Refusals) < maxListed {
		r.Refusals = append(r.Refusals, &tabular.RowError{Line: line, Err: reason})
	}
}

// atLine makes err, if there is one, concern only a row.
func atLine(line int, err error) error {
	if err == nil {
		return nil
	}
	return &tabular.RowError{Line: line, Err: err}
}

// unreadable records err if it concerns only one row, and otherwise returns it.
func (r *Report) unreadable(err error) error {
	row, ok := errors.AsType[*tabular.RowError](err)
	if !ok {
		return err
	}
	r.Read++
	r.refuse(row.Line, row.Err)
	return nil
}

// settle refreshes statistics and visibility maps, so that reads of the new rows are index-only
// from the start. Autovacuum sees to imports too small to repay a pass over the tables.
func (im *Importer) settle(ctx context.Context, added int, table string, others ...string) error {
	var worthwhile bool
	err := im.DB.QueryRow(ctx, "SELECT $1::bigint > greatest(reltuples / 100, 1000) FROM pg_class WHERE oid = $2::text::regclass", added, table).Scan(&worthwhile)
	for _, table := range append(others, table) {
		if err == nil && worthwhile {
			_, err = im.DB.Exec(ctx, "VACUUM (ANALYZE) "+table)
		}
	}
	if err != nil {
		return fmt.Errorf("vacuum after the import: %w", err)
	}
	return nil
}
