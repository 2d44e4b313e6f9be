package graph

import (
	"context"
	"fmt"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
)

// Hide begins an erasure: it clears the user's name, which hides all that is theirs and frees their id.
// Clearing the name waits for writes that have resolved it, so no edge or post can follow.
//
// The id is remembered even if nobody has it, for a token may have been issued under it.
// The two functions at the end are package store's part, and come last as they take the order lock.
func (g *Graph) Hide(ctx context.Context, name string) error {
	err := pg.Write(ctx, g.db, `
		WITH hidden AS (UPDATE users SET name = NULL, active = false WHERE name = $1 RETURNING id),
		owed AS (INSERT INTO erasures (user_id, name_hash) SELECT id, name_hash($1) FROM hidden),
		remembered AS (
			INSERT INTO erased_names SELECT name_hash($1), clock_timestamp() FROM (SELECT count(*) FROM hidden) after_hiding
			ON CONFLICT (name_hash) DO UPDATE SET erased_at = excluded.erased_at RETURNING true)
		SELECT erase_staged($1), log_changes('erase', array_agg(id)) FROM hidden, remembered`, name)
	if err != nil {
		return fmt.Errorf("erase user: %w", err)
	}
	return nil
}

// HiddenAs returns the users who had the given id and are not yet purged.
func (g *Graph) HiddenAs(ctx context.Context, name string) ([]ids.User, error) {
	return g.hidden(ctx, "WHERE name_hash = name_hash($1)", name)
}

// LongestHidden returns up to limit of the users who are not yet purged, the longest waiting first.
func (g *Graph) LongestHidden(ctx context.Context, limit int) ([]ids.User, error) {
	return g.hidden(ctx, "ORDER BY requested_at LIMIT $1", limit)
}

func (g *Graph) hidden(ctx context.Context, clause string, arg any) ([]ids.User, error) {
	users, err := pg.Column[ids.User](ctx, g.db, "SELECT user_id FROM erasures "+clause, arg)
	if err != nil {
		return nil, fmt.Errorf("list erasures: %w", err)
	}
	return users, nil
}

// CountHidden counts the users who are not yet purged.
func (g *Graph) CountHidden(ctx context.Context) (n int64, err error) {
	if err := g.db.QueryRow(ctx, "SELECT count(*) FROM erasures").Scan(&n); err != nil {
		return 0, fmt.Errorf("count erasures: %w", err)
	}
	return n, nil
}

// Forget ends an erasure, once nothing else is left of the user.
func (g *Graph) Forget(ctx context.Context, user ids.User) error {
	err := pg.Write(ctx, g.db, `
		WITH counts AS (DELETE FROM follower_counts WHERE author = $1), person AS (DELETE FROM users WHERE id = $1)
		DELETE FROM erasures WHERE user_id = $1`, user)
	if err != nil {
		return fmt.Errorf("finish erasure: %w", err)
	}
	return nil
}
