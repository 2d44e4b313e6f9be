package graph

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
)

// TouchEvery is how old a reader's last-active time may grow before a read rewrites it.
func (g *Graph) TouchEvery() time.Duration { return min(g.opts.InactiveAfter/10, time.Hour) }

// Touch records that the readers are here, and resumes pushes to those who had lapsed.
func (g *Graph) Touch(ctx context.Context, readers ...ids.User) error {
	err := pg.LocalTx(ctx, g.db, func(tx pgx.Tx) error {
		if err := lockReaders(ctx, tx, ids.Ints(readers)); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, `
			WITH edges AS (
				UPDATE follows SET push = true, pushed_since = edge_version + 1
				FROM users WHERE id = ANY($1) AND NOT active AND follower = id)
			UPDATE users SET last_active = now(), active = true, edge_version = edge_version + (NOT active)::int WHERE id = ANY($1)`,
			ids.Ints(readers))
		return err
	})
	if err != nil {
		return fmt.Errorf("mark readers active: %w", err)
	}
	return nil
}

// Lapse stops pushes to a batch of the readers who have been away too long, and returns them.
func (g *Graph) Lapse(ctx context.Context) (lapsed []ids.User, err error) {
	const mostReaders, mostEdges = 500, 20_000
	err = pg.LocalTx(ctx, g.db, func(tx pgx.Tx) error {
		lapsed, err = pg.Column[ids.User](ctx, tx, `
			SELECT id FROM (
				SELECT id, sum(following) OVER (ROWS UNBOUNDED PRECEDING) - following AS edges FROM (
					SELECT id, following FROM users WHERE active AND last_active < now() - $1::interval
					ORDER BY last_active LIMIT $2 FOR NO KEY UPDATE SKIP LOCKED) away) counted
			WHERE edges < $3`, g.opts.InactiveAfter+g.TouchEvery(), mostReaders, mostEdges)
		if err != nil || len(lapsed) == 0 {
			return err
		}
		_, err = tx.Exec(ctx, `
			WITH edges AS (UPDATE follows SET push = false WHERE follower = ANY($1) AND push)
			UPDATE users SET active = false, edge_version = edge_version + 1 WHERE id = ANY($1)`, ids.Ints(lapsed))
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("lapse readers: %w", err)
	}
	return lapsed, nil
}
