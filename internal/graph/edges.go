package graph

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/platform/fault"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
)

// Edge says that From follows, mutes or blocks To.
type Edge struct{ From, To string }

// Reversed returns the edge in the other direction.
func (e Edge) Reversed() Edge { return Edge{From: e.To, To: e.From} }

// edgeBatch is edges, and the users that they name.
type edgeBatch struct {
	edges []Edge
	names []string
}

// Add stores all the edges or none. Edges that exist already are left alone.
func (g *Graph) Add(ctx context.Context, rel Relation, edges ...Edge) error {
	for i, edge := range edges {
		if err := rel.Check(edge); err != nil {
			return fault.At(i, err)
		}
	}
	batch := edgeBatch{edges, namesIn(edges)}
	err := pg.Tx(ctx, g.db, func(tx pgx.Tx) error {
		_, err := g.add(ctx, tx, rel, batch, false)
		return err
	})
	if err != nil {
		return fmt.Errorf("add %s: %w", rel, err)
	}
	return nil
}

// namesIn returns each user of the edges once, in order.
func namesIn(edges []Edge) []string {
	names := make([]string, 0, 2*len(edges))
	for _, edge := range edges {
		names = append(names, edge.From, edge.To)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// add stores a batch. In bulk, a block rules out only its own follows, and those that it removes are listed.
func (g *Graph) add(ctx context.Context, tx pgx.Tx, rel Relation, batch edgeBatch, bulk bool) (loaded Loaded, err error) {
	numbers, err := resolve(ctx, tx, batch.names, bulk)
	if err != nil {
		return loaded, err
	}
	p := pairs{make([]int64, len(batch.edges)), make([]int64, len(batch.edges))}
	for i, edge := range batch.edges {
		p.from[i], p.to[i] = numbers[edge.From], numbers[edge.To]
	}
	readers, err := rel.lock(ctx, tx, p)
	if err != nil {
		return loaded, err
	}
	var blocked []int
	switch rel {
	case Follows:
		if blocked, err = dropBlocked(ctx, tx, p); len(blocked) > 0 && !bulk {
			return loaded, fault.At(blocked[0], fault.New(fault.Conflict, "author", "cannot be followed while either user blocks the other"))
		}
	case Blocks:
		if bulk {
			loaded.Unfollowed, err = followsBetween(ctx, tx, p)
		}
		if err == nil {
			err = Follows.delete(ctx, tx, p.bothWays())
		}
	}
	if err != nil {
		return loaded, err
	}
	loaded.Blocked = len(blocked)
	loaded.Added, err = rel.insert(ctx, tx, p.distinct(), readers, g.opts.MaxFollowing)
	return loaded, err
}

// Remove deletes an edge, if it exists.
func (g *Graph) Remove(ctx context.Context, rel Relation, edge Edge) error {
	_, err := g.remove(ctx, rel, "SELECT a.id, b.id FROM users a, users b WHERE a.name = $1 AND b.name = $2", edge.From, edge.To)
	return err
}

// Detach removes up to limit edges to and from an erased user, and reports how many.
func (g *Graph) Detach(ctx context.Context, user ids.User, limit int) (removed int, err error) {
	for _, rel := range []Relation{Follows, Mutes, Blocks} {
		n, err := g.remove(ctx, rel, fmt.Sprintf(`
			SELECT %[2]s, %[3]s FROM %[1]s WHERE %[2]s = $1 UNION ALL
			SELECT %[2]s, %[3]s FROM %[1]s WHERE %[3]s = $1 LIMIT $2`, rel.table, rel.from, rel.to), user, limit-removed)
		if err != nil {
			return removed, err
		}
		removed += n
	}
	return removed, nil
}

// remove deletes the edges that a query selects, and reports how many it selected.
func (g *Graph) remove(ctx context.Context, rel Relation, query string, args ...any) (int, error) {
	var p pairs
	err := pg.Tx(ctx, g.db, func(tx pgx.Tx) error {
		err := tx.QueryRow(ctx, "SELECT array_agg(a), array_agg(b) FROM ("+query+") e (a, b)", args...).Scan(&p.from, &p.to)
		if err != nil || len(p.from) == 0 {
			return err
		}
		if _, err := rel.lock(ctx, tx, p); err != nil {
			return err
		}
		return rel.delete(ctx, tx, p)
	})
	if err != nil {
		return 0, fmt.Errorf("remove from %s: %w", rel, err)
	}
	return len(p.from), nil
}

// dropBlocked points the follows that a block rules out at nobody, and returns their indexes.
func dropBlocked(ctx context.Context, tx pgx.Tx, p pairs) ([]int, error) {
	blocked, err := pg.Column[int](ctx, tx, `
		SELECT n - 1 FROM unnest($1::bigint[], $2::bigint[]) WITH ORDINALITY e (a, b, n)
		WHERE EXISTS (SELECT FROM blocks) AND (
			(SELECT true FROM blocks WHERE reader = a AND other = b) OR (SELECT true FROM blocks WHERE reader = b AND other = a))`,
		p.from, p.to)
	for _, i := range blocked {
		p.to[i] = 0
	}
	return blocked, err
}
