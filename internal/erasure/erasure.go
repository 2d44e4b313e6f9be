// Package erasure removes users: at once from view, then in batches from storage.
package erasure

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/pg"
	"github.com/fanline/fanline/internal/store"
)

// batchSize bounds the rows, and so the readers locked, in one step of a purge.
const batchSize = 1000

// Eraser erases users.
type Eraser struct {
	DB        *pgxpool.Pool
	Graph     *graph.Graph
	Posts     *store.Posts
	Timelines *store.Timelines
}

// Erase hides the user and frees their id, then takes one step of the purge. It reports whether
// nothing is left; Purge does the rest.
func (e *Eraser) Erase(ctx context.Context, name string) (done bool, err error) {
	// Clearing the name waits for writes that have resolved it, so no edge or post can follow.
	// The id is remembered even if nobody has it, for a token may have been issued under it.
	err = pg.Write(ctx, e.DB, `
		WITH hidden AS (UPDATE users SET name = NULL, active = false WHERE name = $1 RETURNING id),
		owed AS (INSERT INTO erasures (user_id, name_hash) SELECT id, name_hash($1) FROM hidden),
		remembered AS (
			INSERT INTO erased_names SELECT name_hash($1), clock_timestamp() FROM (SELECT count(*) FROM hidden) after_hiding
			ON CONFLICT (name_hash) DO UPDATE SET erased_at = excluded.erased_at RETURNING true)
		SELECT erase_staged($1), log_changes('erase', array_agg(id)) FROM hidden, remembered`, name)
	if err != nil {
		return false, fmt.Errorf("erase user: %w", err)
	}
	left, _, err := e.step(ctx, "SELECT user_id FROM erasures WHERE name_hash = name_hash($1)", name)
	return left == 0, err
}

// Purge takes one step of each of the oldest erasures, and reports whether there were any.
func (e *Eraser) Purge(ctx context.Context) (bool, error) {
	_, tried, err := e.step(ctx, "SELECT user_id FROM erasures ORDER BY requested_at LIMIT 10")
	return tried > 0, err
}

// Pending counts the erasures under way.
func (e *Eraser) Pending(ctx context.Context) (n int64, err error) {
	if err := e.DB.QueryRow(ctx, "SELECT count(*) FROM erasures").Scan(&n); err != nil {
		return 0, fmt.Errorf("count erasures: %w", err)
	}
	return n, nil
}

func (e *Eraser) step(ctx context.Context, which string, args ...any) (left, tried int, err error) {
	users, err := pg.Column[ids.User](ctx, e.DB, which, args...)
	if err != nil {
		return 0, 0, fmt.Errorf("list erasures: %w", err)
	}
	for _, user := range users {
		done, err := e.purge(ctx, user)
		if err != nil {
			return 0, 0, err
		}
		if !done {
			left++
		}
	}
	return left, len(users), nil
}

func (e *Eraser) purge(ctx context.Context, user ids.User) (done bool, err error) {
	if posts, err := e.Posts.Purge(ctx, user, batchSize); err != nil || posts == batchSize {
		return false, err
	}
	if edges, err := e.Graph.Detach(ctx, user, batchSize); err != nil || edges == batchSize {
		return false, err
	}
	if e.Timelines.Identity() != 0 {
		_ = e.Timelines.Drop(ctx, user) // it holds only numbers, and expires
	}
	err = pg.Write(ctx, e.DB, `
		WITH counts AS (DELETE FROM follower_counts WHERE author = $1), marker AS (DELETE FROM markers WHERE reader = $1),
		tier AS (DELETE FROM tiers WHERE author = $1), held AS (DELETE FROM tier_overrides WHERE author = $1),
		rate AS (DELETE FROM rate_overrides WHERE author = $1), budget AS (DELETE FROM budgets WHERE author = $1),
		counted AS (DELETE FROM rates WHERE user_id = $1), person AS (DELETE FROM users WHERE id = $1)
		DELETE FROM erasures WHERE user_id = $1`, user)
	if err != nil {
		return false, fmt.Errorf("finish erasure: %w", err)
	}
	return true, nil
}
