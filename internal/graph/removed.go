package graph

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/platform/pg"
)

// A file of edges may be older than an unfollow, and its rows have no dates. So each removal is
// recorded in removed_edges, and imports leave those edges out. Adding the edge again leaves the
// record alone, since it counts only while the edge is absent.

// removalKeys returns a one-way hash of each edge. It covers ids and not numbers, because the users
// may not exist yet. Keys are stored, so what they cover cannot change.
func (r Relation) removalKeys(edges []Edge) [][]byte {
	keys := make([][]byte, len(edges))
	for i, edge := range edges {
		sum := sha256.Sum256([]byte(r.table + "\x00" + edge.From + "\x00" + edge.To))
		keys[i] = sum[:16]
	}
	return keys
}

// recordRemoved notes that the edges were removed. Callers lock the readers first, if they exist.
func (r Relation) recordRemoved(ctx context.Context, tx pgx.Tx, edges ...Edge) error {
	_, err := tx.Exec(ctx, "INSERT INTO removed_edges SELECT unnest($1::bytea[]) ON CONFLICT DO NOTHING", r.removalKeys(edges))
	return err
}

// stillRemoved returns the edges that were removed and have not been added again.
func (r Relation) stillRemoved(ctx context.Context, db pg.Querier, edges []Edge) (map[Edge]bool, error) {
	recorded, err := pg.Column[int](ctx, db, `
		SELECT n - 1 FROM unnest($1::bytea[]) WITH ORDINALITY e (hash, n)
		WHERE EXISTS (SELECT FROM removed_edges) AND (SELECT true FROM removed_edges WHERE key = hash)`, r.removalKeys(edges))
	if err != nil || len(recorded) == 0 {
		return nil, err
	}
	from, to := make([]string, len(recorded)), make([]string, len(recorded))
	for i, index := range recorded {
		from[i], to[i] = edges[index].From, edges[index].To
	}
	absent, err := pg.Query[Edge](ctx, db, fmt.Sprintf(`
		SELECT one, another FROM unnest($1::text[], $2::text[]) e (one, another)
		WHERE (SELECT true FROM %s WHERE %s = (SELECT id FROM users WHERE name = one)
			AND %s = (SELECT id FROM users WHERE name = another)) IS NULL`, r.table, r.from, r.to), from, to)
	removed := make(map[Edge]bool, len(absent))
	for _, edge := range absent {
		removed[edge] = true
	}
	return removed, err
}
