package graph

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/fanline/fanline/internal/platform/ids"
)

// HomeOf returns the number of a user's home feed. It is the only place that knows how the two are related.
func HomeOf(user ids.User) ids.Feed { return ids.Feed(user) }

// Reader is what a read needs to know of its user. An unknown user has no ID and no Feed.
type Reader struct {
	ID          ids.User
	Feed        ids.Feed
	Version     int64 // rises with each change to what they see or are pushed
	ViewVersion int64 // changes only with what they see
	Following   int
	Active      bool
	Idle        time.Duration // since their activity was last recorded
	Erased      time.Time     // when an earlier holder of their name was last erased; zero if none was
}

// Same reports whether two lookups found the same user at the same version.
func (r Reader) Same(other Reader) bool {
	return r.ID == other.ID && r.Version == other.Version && r.Erased.Equal(other.Erased)
}

// Readers looks up many users at once.
func (g *Graph) Readers(ctx context.Context, names []string) ([]Reader, error) {
	var queries pgx.Batch
	readers := QueueReaders(&queries, names)
	if err := g.db.SendBatch(ctx, &queries).Close(); err != nil {
		return nil, fmt.Errorf("look up readers: %w", err)
	}
	return readers, nil
}

// QueueReaders is Readers as part of a larger round trip. The result is filled in when the batch runs.
func QueueReaders(queries *pgx.Batch, names []string) []Reader {
	readers := make([]Reader, len(names))
	// One statement sees both the user and the erasure, so no token gets in between them.
	queries.Queue(`
		SELECT n - 1, coalesce(id, 0), coalesce(edge_version, 0), coalesce(view_version, 0), coalesce(following, 0), coalesce(active, false),
			coalesce(now() - last_active, '0'), (SELECT erased_at FROM erased_names e WHERE e.name_hash = name_hash(wanted.name))
		FROM unnest($1::text[]) WITH ORDINALITY wanted (name, n) LEFT JOIN users USING (name)
		WHERE wanted.name <> ''`, names).Query(func(rows pgx.Rows) error {
		var i int
		var r Reader
		var erased pgtype.Timestamptz
		_, err := pgx.ForEachRow(rows, []any{&i, (*int64)(&r.ID), &r.Version, &r.ViewVersion, &r.Following, &r.Active, &r.Idle, &erased}, func() error {
			r.Feed, r.Erased = HomeOf(r.ID), erased.Time
			readers[i] = r
			return nil
		})
		return err
	})
	return readers
}
