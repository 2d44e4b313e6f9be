package graph

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/cespare/xxhash/v2"
	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/platform/pg"
)

// Loaded is the outcome of loading a batch of edges.
type Loaded struct {
	Added      int
	Blocked    int    // follows that a block ruled out
	Erased     int    // edges that name an id that was erased
	Removed    int    // edges that were removed, and not added again
	Unfollowed []Edge // follows that the batch's blocks removed
}

// LoadOptions adjust Load.
type LoadOptions struct {
	// RestoreRemoved loads even the edges that were removed.
	RestoreRemoved bool
}

// keptOut returns the edges that stay out because they were removed.
func (o LoadOptions) keptOut(ctx context.Context, db pg.Querier, rel Relation, edges []Edge) (map[Edge]bool, error) {
	if o.RestoreRemoved {
		return nil, nil
	}
	return rel.stillRemoved(ctx, db, edges)
}

// Load is Add for large batches of checked edges from a file. It passes over follows that a block
// rules out. It also passes over edges that were removed, or that name an id that was ever erased:
// they have no date, so they could be from before. Batches with no reader in common can load side by side.
func (g *Graph) Load(ctx context.Context, rel Relation, edges []Edge, opts LoadOptions) (loaded Loaded, err error) {
	all := edgeBatch{edges, namesIn(edges)}
	// unerased holds off every erasure until tx ends, which spares a write to each user's row.
	unerased := func(tx pgx.Tx) (edgeBatch, error) {
		if _, err := tx.Exec(ctx, "LOCK erasures IN SHARE MODE"); err != nil {
			return edgeBatch{}, err
		}
		return all.withoutErased(ctx, tx)
	}
	// New users are committed first, or whoever else names one would wait for the whole batch.
	err = pg.LocalTx(ctx, g.db, func(tx pgx.Tx) error {
		kept, err := unerased(tx)
		if err == nil {
			_, err = tx.Exec(ctx, "SELECT create_users($1)", kept.names)
		}
		return err
	})
	if err != nil {
		return Loaded{}, fmt.Errorf("create users: %w", err)
	}
	err = pg.Tx(ctx, g.db, func(tx pgx.Tx) error {
		kept, err := unerased(tx)
		if err == nil {
			loaded, err = g.load(ctx, tx, rel, kept, opts)
			loaded.Erased = len(edges) - len(kept.edges)
		}
		return err
	})
	if err != nil {
		return Loaded{}, fmt.Errorf("add %s: %w", rel, err)
	}
	return loaded, nil
}

func (g *Graph) load(ctx context.Context, tx pgx.Tx, rel Relation, unerased edgeBatch, opts LoadOptions) (loaded Loaded, err error) {
	// The locks come first, so that a block or a removal is either seen here or waits for this batch.
	batch, err := unerased.lock(ctx, tx, rel, true)
	if err != nil {
		return Loaded{}, err
	}
	blocked, err := rel.ruledOut(ctx, tx, batch.pairs)
	if err != nil {
		return Loaded{}, err
	}
	loaded.Blocked = batch.drop(func(i int) bool {
		_, found := slices.BinarySearch(blocked, i)
		return found
	})
	removed, err := opts.keptOut(ctx, tx, rel, batch.edges)
	if err != nil {
		return Loaded{}, err
	}
	loaded.Removed = batch.drop(func(i int) bool { return removed[batch.edges[i]] })
	if rel == Blocks {
		if loaded.Unfollowed, err = followsBetween(ctx, tx, batch.pairs); err != nil {
			return Loaded{}, err
		}
	}
	loaded.Added, err = g.store(ctx, tx, rel, batch)
	return loaded, err
}

func (b edgeBatch) withoutErased(ctx context.Context, db pg.Querier) (edgeBatch, error) {
	erased, err := pg.Column[string](ctx, db, `
		SELECT name FROM unnest($1::text[]) name
		WHERE EXISTS (SELECT FROM erased_names) AND (SELECT true FROM erased_names WHERE name_hash = name_hash(name))`, b.names)
	if err != nil || len(erased) == 0 {
		return b, err
	}
	slices.Sort(erased)
	edges := slices.DeleteFunc(slices.Clone(b.edges), func(edge Edge) bool {
		_, from := slices.BinarySearch(erased, edge.From)
		_, to := slices.BinarySearch(erased, edge.To)
		return from || to
	})
	return edgeBatch{edges, namesIn(edges)}, nil
}

// followsBetween returns the follows, in either direction, between the users of each pair.
func followsBetween(ctx context.Context, db pg.Querier, p pairs) ([]Edge, error) {
	p = p.bothWays().distinct()
	return pg.Query[Edge](ctx, db, `
		SELECT (SELECT name FROM users WHERE id = a), (SELECT name FROM users WHERE id = b)
		FROM unnest($1::bigint[], $2::bigint[]) e (a, b) WHERE (SELECT true FROM follows WHERE follower = a AND author = b)`, p.from, p.to)
}

// Preview says what Load would do with the batches of one file, and writes nothing. In place of the
// writes, it remembers a hash of each edge.
type Preview struct {
	graph *Graph

	mu         sync.Mutex
	added      map[uint64]struct{}
	addedFrom  map[string]int
	unfollowed map[Edge]bool
}

// Preview starts a Preview.
func (g *Graph) Preview() *Preview {
	return &Preview{graph: g, added: map[uint64]struct{}{}, addedFrom: map[string]int{}, unfollowed: map[Edge]bool{}}
}

// Load returns what Graph.Load would, after the batches that came before.
func (v *Preview) Load(ctx context.Context, rel Relation, edges []Edge, opts LoadOptions) (Loaded, error) {
	kept, err := edgeBatch{edges, namesIn(edges)}.withoutErased(ctx, v.graph.db)
	if err != nil {
		return Loaded{}, fmt.Errorf("look up erasures: %w", err)
	}
	removed, err := opts.keptOut(ctx, v.graph.db, rel, kept.edges)
	if err != nil {
		return Loaded{}, fmt.Errorf("look up removals: %w", err)
	}
	from, to := make([]string, len(kept.edges)), make([]string, len(kept.edges))
	for i, edge := range kept.edges {
		from[i], to[i] = edge.From, edge.To
	}
	type stored struct {
		Total                                 int // of the reader's edges
		Present, Blocked, Follows, FollowedBy bool
	}
	found, err := pg.Query[stored](ctx, v.graph.db, fmt.Sprintf(`
		SELECT coalesce(a.%s, 0), (SELECT true FROM %s WHERE %s = a.id AND %s = b.id) IS NOT NULL,
			EXISTS (SELECT FROM blocks) AND blocked_between(a.id, ARRAY[b.id]),
			(SELECT true FROM follows WHERE follower = a.id AND author = b.id) IS NOT NULL,
			(SELECT true FROM follows WHERE follower = b.id AND author = a.id) IS NOT NULL
		FROM unnest($1::text[], $2::text[]) WITH ORDINALITY e (one, another, n)
		LEFT JOIN users a ON a.name = one LEFT JOIN users b ON b.name = another ORDER BY n`, rel.counter, rel.table, rel.from, rel.to), from, to)
	if err != nil {
		return Loaded{}, fmt.Errorf("look up %s: %w", rel, err)
	}

	v.mu.Lock()
	defer v.mu.Unlock()
	loaded := Loaded{Erased: len(edges) - len(kept.edges)}
	unfollow := func(follow Edge, exists bool) {
		if rel == Blocks && exists && !v.unfollowed[follow] {
			v.unfollowed[follow] = true
			loaded.Unfollowed = append(loaded.Unfollowed, follow)
		}
	}
	for i, edge := range kept.edges {
		if !removed[edge] {
			unfollow(edge, found[i].Follows)
			unfollow(edge.Reversed(), found[i].FollowedBy)
		}
		hash := xxhash.Sum64String(edge.From + "\n" + edge.To)
		switch _, repeated := v.added[hash]; {
		case rel == Follows && found[i].Blocked:
			loaded.Blocked++
		case removed[edge]:
			loaded.Removed++
		case !found[i].Present && !repeated:
			v.added[hash] = struct{}{}
			v.addedFrom[edge.From]++
			loaded.Added++
			if limit := v.graph.opts.MaxFollowing; found[i].Total+v.addedFrom[edge.From] > limit {
				return Loaded{}, rel.errOverLimit(edge.From, limit)
			}
		}
	}
	return loaded, nil
}
