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
	err := pg.Tx(ctx, g.db, func(tx pgx.Tx) error {
		batch, err := edgeBatch{edges, namesIn(edges)}.lock(ctx, tx, rel, false)
		if err != nil {
			return err
		}
		blocked, err := rel.ruledOut(ctx, tx, batch.pairs)
		if err != nil {
			return err
		}
		if len(blocked) > 0 {
			return fault.At(blocked[0], fault.New(fault.Conflict, "author", "cannot be followed while either user blocks the other"))
		}
		_, err = g.store(ctx, tx, rel, batch)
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

// lockedBatch is edges whose users exist, and whose readers' rows are held until the transaction ends.
type lockedBatch struct {
	edges   []Edge
	pairs   pairs // the same edges, by user number
	readers locked
}

// lock creates the batch's new users and takes its readers' rows. bulk is as for resolve.
func (b edgeBatch) lock(ctx context.Context, tx pgx.Tx, rel Relation, bulk bool) (lockedBatch, error) {
	numbers, err := resolve(ctx, tx, b.names, bulk)
	if err != nil {
		return lockedBatch{}, err
	}
	p := pairs{make([]int64, len(b.edges)), make([]int64, len(b.edges))}
	for i, edge := range b.edges {
		p.from[i], p.to[i] = numbers[edge.From], numbers[edge.To]
	}
	readers, err := rel.lock(ctx, tx, p)
	return lockedBatch{edges: b.edges, pairs: p, readers: readers}, err
}

// drop takes out the edges whose index is unwanted, and reports how many. Their readers stay locked.
func (b *lockedBatch) drop(unwanted func(i int) bool) (dropped int) {
	kept := lockedBatch{edges: make([]Edge, 0, len(b.edges)), readers: b.readers}
	for i, edge := range b.edges {
		if unwanted(i) {
			dropped++
			continue
		}
		kept.edges = append(kept.edges, edge)
		kept.pairs.from = append(kept.pairs.from, b.pairs.from[i])
		kept.pairs.to = append(kept.pairs.to, b.pairs.to[i])
	}
	*b = kept
	return dropped
}

// store inserts the batch's new edges, and reports how many. A block ends the follows between its
// two users, including any that have yet to be imported.
func (g *Graph) store(ctx context.Context, tx pgx.Tx, rel Relation, batch lockedBatch) (added int, err error) {
	if rel == Blocks {
		follows := slices.Clone(batch.edges)
		for _, block := range batch.edges {
			follows = append(follows, block.Reversed())
		}
		if err := Follows.recordRemoved(ctx, tx, follows...); err != nil {
			return 0, err
		}
		if err := Follows.delete(ctx, tx, batch.pairs.bothWays()); err != nil {
			return 0, err
		}
	}
	return rel.insert(ctx, tx, batch.pairs.distinct(), batch.readers, g.opts.MaxFollowing)
}

// Remove deletes an edge, if it exists. Either way, no import will add it afterwards.
func (g *Graph) Remove(ctx context.Context, rel Relation, edge Edge) error {
	var found int
	remove := func(tx pgx.Tx) (err error) {
		found, err = rel.deleteSelected(ctx, tx, "SELECT a.id, b.id FROM users a, users b WHERE a.name = $1 AND b.name = $2", edge.From, edge.To)
		if err != nil {
			return err
		}
		return rel.recordRemoved(ctx, tx, edge)
	}
	err := pg.Tx(ctx, g.db, remove)
	if err == nil && found == 0 {
		// With a user unknown, nothing was locked, so an import may have missed the record. Such an
		// import has by now committed both users and locked the reader, and a second try waits for it.
		err = pg.Tx(ctx, g.db, remove)
	}
	if err != nil {
		return fmt.Errorf("remove from %s: %w", rel, err)
	}
	return nil
}

// Detach removes up to limit edges to and from an erased user, and reports how many.
func (g *Graph) Detach(ctx context.Context, user ids.User, limit int) (removed int, err error) {
	for _, rel := range []Relation{Follows, Mutes, Blocks} {
		var found int
		err := pg.Tx(ctx, g.db, func(tx pgx.Tx) (err error) {
			found, err = rel.deleteSelected(ctx, tx, fmt.Sprintf(`
				SELECT %[2]s, %[3]s FROM %[1]s WHERE %[2]s = $1 UNION ALL
				SELECT %[2]s, %[3]s FROM %[1]s WHERE %[3]s = $1 LIMIT $2`, rel.table, rel.from, rel.to), user, limit-removed)
			return err
		})
		if err != nil {
			return removed, fmt.Errorf("remove from %s: %w", rel, err)
		}
		removed += found
	}
	return removed, nil
}

// deleteSelected deletes any edge between the pairs of users that a query selects, and reports how
// many pairs it selected.
func (r Relation) deleteSelected(ctx context.Context, tx pgx.Tx, query string, args ...any) (int, error) {
	var p pairs
	err := tx.QueryRow(ctx, "SELECT array_agg(a), array_agg(b) FROM ("+query+") e (a, b)", args...).Scan(&p.from, &p.to)
	if err != nil || len(p.from) == 0 {
		return 0, err
	}
	if _, err := r.lock(ctx, tx, p); err != nil {
		return 0, err
	}
	return len(p.from), r.delete(ctx, tx, p)
}

// ruledOut returns, in order, the indexes of the edges that a block rules out. Only follows can be.
func (r Relation) ruledOut(ctx context.Context, tx pgx.Tx, p pairs) ([]int, error) {
	if r != Follows {
		return nil, nil
	}
	return pg.Column[int](ctx, tx, `
		SELECT n - 1 FROM unnest($1::bigint[], $2::bigint[]) WITH ORDINALITY e (a, b, n)
		WHERE EXISTS (SELECT FROM blocks) AND (
			(SELECT true FROM blocks WHERE reader = a AND other = b) OR (SELECT true FROM blocks WHERE reader = b AND other = a))
		ORDER BY n`, p.from, p.to)
}
