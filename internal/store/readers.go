package store

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/fanline/fanline/internal/ids"
)

// Reader is what Postgres says of one user. An unknown user has no ID.
type Reader struct {
	ID        ids.User
	Version   int64
	Following int
	Active    bool
	Idle      time.Duration // since their activity was last recorded
	Erased    time.Time     // when an earlier holder of their name was last erased; zero if none was
}

// Same reports whether two lookups found the same user at the same version.
func (r Reader) Same(other Reader) bool {
	return r.ID == other.ID && r.Version == other.Version && r.Erased.Equal(other.Erased)
}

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
	// One statement sees both the user and the erasure, so no token gets in between them.
	queries.Queue(`
		SELECT n - 1, coalesce(id, 0), coalesce(version, 0), coalesce(following, 0), coalesce(active, false),
			coalesce(now() - last_active, '0'), (SELECT erased_at FROM erased_names e WHERE e.name_hash = name_hash(wanted.name))
		FROM unnest($1::text[]) WITH ORDINALITY wanted (name, n) LEFT JOIN users USING (name)
		WHERE wanted.name <> ''`, names).Query(func(rows pgx.Rows) error {
		var i int
		var r Reader
		var erased pgtype.Timestamptz
		_, err := pgx.ForEachRow(rows, []any{&i, (*int64)(&r.ID), &r.Version, &r.Following, &r.Active, &r.Idle, &erased}, func() error {
			r.Erased = erased.Time
			readers[i] = r
			return nil
		})
		return err
	})
	return readers
}
