package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/ids"
)

// Reader is what Postgres says of one user. The zero Reader is an unknown user.
type Reader struct {
	ID        ids.User
	Version   int64
	Following int
	Active    bool
	Idle      time.Duration // since their activity was last recorded
}

// Same reports whether two lookups found the same user at the same version.
func (r Reader) Same(other Reader) bool { return r.ID == other.ID && r.Version == other.Version }

// Readers looks up many users at once, without vouching for anything.
func (m *Mirror) Readers(ctx context.Context, names []string) ([]Reader, error) {
	var queries pgx.Batch
	readers := queueReaders(&queries, names)
	if err := m.posts.db.SendBatch(ctx, &queries).Close(); err != nil {
		return nil, fmt.Errorf("look up readers: %w", err)
	}
	return readers, nil
}

// queueReaders returns a Reader for each name, filled in when the batch runs.
func queueReaders(queries *pgx.Batch, names []string) []Reader {
	readers := make([]Reader, len(names))
	queries.Queue(`
		SELECT n - 1, id, version, following, active, coalesce(now() - last_active, '0')
		FROM unnest($1::text[]) WITH ORDINALITY wanted (name, n) JOIN users USING (name)`, names).Query(func(rows pgx.Rows) error {
		var i int
		var r Reader
		_, err := pgx.ForEachRow(rows, []any{&i, (*int64)(&r.ID), &r.Version, &r.Following, &r.Active, &r.Idle}, func() error {
			readers[i] = r
			return nil
		})
		return err
	})
	return readers
}
