package graph

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
)

// Flip sets whether an author's posts are pushed to one follower, or merged when they read.
type Flip struct {
	Follower, Author ids.User
	Push             bool
}

// Flip applies the flips whose follower is still active.
func (g *Graph) Flip(ctx context.Context, flips []Flip) error {
	followers, authors, pushes := make([]int64, len(flips)), make([]int64, len(flips)), make([]bool, len(flips))
	for i, flip := range flips {
		followers[i], authors[i], pushes[i] = int64(flip.Follower), int64(flip.Author), flip.Push
	}
	err := pg.LocalTx(ctx, g.db, func(tx pgx.Tx) error {
		if err := lockReaders(ctx, tx, followers); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `
			WITH flipped AS (
				UPDATE follows SET push = f.push, pushed_since = (SELECT edge_version + 1 FROM users WHERE id = a)
				FROM unnest($1::bigint[], $2::bigint[], $3::boolean[]) f (a, b, push)
				WHERE follower = a AND author = b AND follows.push <> f.push AND (SELECT active FROM users WHERE id = a)
				RETURNING follower)
			UPDATE users SET edge_version = edge_version + 1, flipped_at = now() WHERE id = ANY (ARRAY(SELECT follower FROM flipped))`,
			followers, authors, pushes)
		return err
	})
	if err != nil {
		return fmt.Errorf("flip edges: %w", err)
	}
	return nil
}

// RestorePushes undoes the flips of a batch of readers, and reports how many readers.
func (g *Graph) RestorePushes(ctx context.Context) (restored int, err error) {
	err = pg.LocalTx(ctx, g.db, func(tx pgx.Tx) error {
		readers, err := pg.Column[int64](ctx, tx, "SELECT id FROM users WHERE flipped_at IS NOT NULL LIMIT 50 FOR NO KEY UPDATE SKIP LOCKED")
		if restored = len(readers); err != nil || restored == 0 {
			return err
		}
		_, err = tx.Exec(ctx, `
			WITH readers AS (
				UPDATE users SET edge_version = edge_version + 1, flipped_at = NULL WHERE id = ANY($1) RETURNING id, active, edge_version)
			UPDATE follows SET push = true, pushed_since = edge_version FROM readers WHERE active AND follower = id AND NOT push`, readers)
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("restore pushes: %w", err)
	}
	return restored, nil
}
