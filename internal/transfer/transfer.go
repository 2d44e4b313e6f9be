// Package transfer moves edges and posts between files and Postgres. It needs no Redis, and is
// safe to run against a live system.
package transfer

import (
	"context"
	"errors"
	"fmt"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/transfer/tabular"
)

// Importer loads files. An import adds nothing twice and undoes no removal, so running one again is harmless.
type Importer struct {
	DB    *pg.DB
	Graph *graph.Graph
	Store *store.Posts
	// DryRun makes each import report what it would do, and store nothing.
	DryRun bool
	// RestoreRemoved loads the rows that are otherwise left out as removed. Erasures and blocks still hold.
	RestoreRemoved bool
	// Progress, if set, hears how much of a file that has been read is stored.
	Progress func(done, total int64)
}

const (
	// maxListed bounds the refusals, and the removed follows, that a Report keeps.
	maxListed = 100
	// maxFirst is how many rows a Report shows as they were understood.
	maxFirst = 5
)

// Report says what became of a file. Its counts are of edges or of posts.
type Report struct {
	Layout tabular.Layout
	First  []string // the first rows, in words

	Read       int
	Added      int
	Blocked    int // follows that a block rules out
	Restricted int // rows that the file marks as pending, private or the like
	Erased     int // rows that would undo an erasure
	Removed    int // rows that would undo an unfollow, a delete or the like
	Refused    int
	Refusals   []*tabular.RowError // the first few

	Unfollowed int          // follows that imported blocks removed
	Unfollows  []graph.Edge // the first few
}

// Present counts what was stored before, or came earlier in the file.
func (r *Report) Present() int {
	return r.Read - r.Added - r.Blocked - r.Restricted - r.Erased - r.Removed - r.Refused
}

// refuse records a row that has to be mended.
func (r *Report) refuse(line int, reason error) {
	if r.Refused++; len(r.Refusals) < maxListed {
		r.Refusals = append(r.Refusals, &tabular.RowError{Line: line, Err: reason})
	}
}

// skip records err if it concerns only one row, and otherwise returns it.
func (r *Report) skip(err error) error {
	row, ok := errors.AsType[*tabular.RowError](err)
	if !ok {
		return err
	}
	if r.Read++; errors.Is(err, errRestricted) {
		r.Restricted++
	} else {
		r.refuse(row.Line, row.Err)
	}
	return nil
}

// settle refreshes statistics and visibility maps, so that reads of the new rows are index-only
// from the start. Autovacuum sees to imports too small to repay a pass over the tables.
func (im *Importer) settle(ctx context.Context, added int, table string, others ...string) error {
	if im.DryRun {
		return nil
	}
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
