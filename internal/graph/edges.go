package graph

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/fault"
	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/pg"
)

// Relation is a kind of edge.
type Relation struct {
	table, from, to string
	counter         string // the column of users that counts a reader's edges
}

// The relations.
var (
	Follows = Relation{"follows", "follower", "author", "following"}
	Mutes   = Relation{"mutes", "reader", "other", "hiding"}
	Blocks  = Relation{"blocks", "reader", "other", "hiding"}
)

func (r Relation) String() string { return r.table }

// Edge says that From follows, mutes or blocks To.
type Edge struct{ From, To string }

// countShards is how many rows an author's follower count is spread over.
const countShards = 8

// pairs are edges by user number, in the parallel arrays that SQL takes.
type pairs struct{ from, to []int64 }

func (p pairs) bothWays() pairs {
	return pairs{slices.Concat(p.from, p.to), slices.Concat(p.to, p.from)}
}

// Add stores all the edges or none. Edges that exist already are left alone.
func (g *Graph) Add(ctx context.Context, rel Relation, edges ...Edge) error {
	for i, edge := range edges {
		if err := rel.Check(edge); err != nil {
			return fault.At(i, err)
		}
	}
	_, err := g.add(ctx, rel, edges, namesIn(edges), false)
	return err
}

// Loaded is the outcome of Load.
type Loaded struct {
	Added   int
	Blocked int // follows that a block ruled out
}

// Load is Add for large batches of checked edges. It passes over follows that a block rules out.
// Batches with no reader in common can load side by side.
func (g *Graph) Load(ctx context.Context, rel Relation, edges []Edge) (Loaded, error) {
	// New users are committed first, or whoever else names one would wait for the whole batch.
	names := namesIn(edges)
	err := pg.Retry(func() error {
		_, err := g.db.Exec(ctx, "SELECT create_users($1)", names)
		return err
	})
	if err != nil {
		return Loaded{}, fmt.Errorf("create users: %w", err)
	}
	return g.add(ctx, rel, edges, names, true)
}

// namesIn returns each user of the edges once, in the order of their index.
func namesIn(edges []Edge) []string {
	names := make([]string, 0, 2*len(edges))
	for _, edge := range edges {
		names = append(names, edge.From, edge.To)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (g *Graph) add(ctx context.Context, rel Relation, edges []Edge, names []string, bulk bool) (loaded Loaded, err error) {
	err = pg.Tx(ctx, g.db, func(tx pgx.Tx) error {
		numbers, err := resolve(ctx, tx, names, bulk)
		if err != nil {
			return err
		}
		p := pairs{make([]int64, len(edges)), make([]int64, len(edges))}
		for i, edge := range edges {
			p.from[i], p.to[i] = numbers[edge.From], numbers[edge.To]
		}
		readers, err := rel.lock(ctx, tx, p)
		if err != nil {
			return err
		}
		var blocked []int
		switch rel {
		case Follows:
			if blocked, err = dropBlocked(ctx, tx, p); len(blocked) > 0 && !bulk {
				return fault.At(blocked[0], fault.New(fault.Conflict, "author", "cannot be followed while either user blocks the other"))
			}
		case Blocks:
			err = Follows.delete(ctx, tx, p.bothWays())
		}
		if err != nil {
			return err
		}
		loaded.Blocked = len(blocked)
		loaded.Added, err = rel.insert(ctx, tx, p.distinct(), readers, g.cfg.MaxFollowing)
		return err
	})
	if err != nil {
		return Loaded{}, fmt.Errorf("add %s: %w", rel, err)
	}
	return loaded, nil
}

// Check reports whether edge is well formed.
func (r Relation) Check(edge Edge) error {
	if err := ids.CheckName(r.from, edge.From); err != nil {
		return err
	}
	if r != Follows && edge.From == edge.To {
		return fault.New(fault.Invalid, r.to, "must be someone else: users cannot mute or block themselves")
	}
	return ids.CheckName(r.to, edge.To)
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
	err := g.db.QueryRow(ctx, "SELECT array_agg(a), array_agg(b) FROM ("+query+") e (a, b)", args...).Scan(&p.from, &p.to)
	if err == nil && len(p.from) > 0 {
		err = pg.Tx(ctx, g.db, func(tx pgx.Tx) error {
			if _, err := rel.lock(ctx, tx, p); err != nil {
				return err
			}
			return rel.delete(ctx, tx, p)
		})
	}
	if err != nil {
		return 0, fmt.Errorf("remove from %s: %w", rel, err)
	}
	return len(p.from), nil
}

// locked lists, of the readers whose rows are held, those who are active and those who have edges.
type locked struct{ active, linked []int64 }

// lock takes the row of every reader whose feed the edges shape.
func (r Relation) lock(ctx context.Context, tx pgx.Tx, p pairs) (readers locked, err error) {
	if r == Blocks {
		p = p.bothWays()
	}
	err = tx.QueryRow(ctx, "SELECT array_agg(id) FILTER (WHERE active), array_agg(id) FILTER (WHERE "+r.counter+" > 0) FROM ("+lockedReaders+") r",
		slices.Compact(slices.Sorted(slices.Values(p.from)))).Scan(&readers.active, &readers.linked)
	return readers, err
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

// distinct returns the pairs in order, without repeats or those that point at nobody.
func (p pairs) distinct() (d pairs) {
	edges := make([][2]int64, 0, len(p.from))
	for i, to := range p.to {
		if to != 0 {
			edges = append(edges, [2]int64{p.from[i], to})
		}
	}
	slices.SortFunc(edges, func(a, b [2]int64) int { return slices.Compare(a[:], b[:]) })
	for _, edge := range slices.Compact(edges) {
		d.from, d.to = append(d.from, edge[0]), append(d.to, edge[1])
	}
	return d
}

// insert relies on the readers' locks instead of ON CONFLICT, which costs twice as much, and does
// not look for the edges of a reader who has none.
func (r Relation) insert(ctx context.Context, tx pgx.Tx, p pairs, readers locked, limit int) (added int, err error) {
	columns, args := "a, b", []any{p.from, p.to, limit, readers.linked}
	if r == Follows {
		columns, args = "a, b, a IN (SELECT unnest($5::bigint[]))", append(args, readers.active)
	}
	var over *string
	err = tx.QueryRow(ctx, r.accounted("+", `
		INSERT INTO `+r.table+` SELECT `+columns+` FROM (SELECT unnest($1::bigint[]), unnest($2::bigint[])) e (a, b)
		WHERE a NOT IN (SELECT unnest($4::bigint[])) OR (SELECT false FROM `+r.table+` WHERE `+r.from+` = a AND `+r.to+` = b) IS NULL`)+`
		SELECT (SELECT count(*) FROM changed), min(name) FILTER (WHERE total > $3) FROM readers`, args...).Scan(&added, &over)
	if err == nil && over != nil {
		return 0, fault.New(fault.Invalid, r.from, "%q would pass the limit of %d %s (FANLINE_MAX_FOLLOWING); remove some first", *over, limit, r)
	}
	return added, err
}

func (r Relation) delete(ctx context.Context, tx pgx.Tx, p pairs) error {
	_, err := tx.Exec(ctx, r.accounted("-", `
		DELETE FROM `+r.table+` USING unnest($1::bigint[], $2::bigint[]) e (a, b) WHERE `+r.from+` = a AND `+r.to+` = b`)+`
		SELECT`, p.from, p.to)
	return err
}

// accounted wraps an insert or a delete in the WITH clause that keeps versions and counts in step.
func (r Relation) accounted(sign, statement string) string {
	sql := fmt.Sprintf(`
		WITH changed AS (%[1]s RETURNING %[2]s AS a, %[3]s AS b),
		readers AS (
			UPDATE users SET version = version + 1, %[4]s = %[4]s %[5]s n
			FROM (SELECT a, count(*) AS n FROM changed GROUP BY a) c WHERE id = a
			RETURNING name, %[4]s AS total)`, statement, r.from, r.to, r.counter, sign)
	switch r {
	case Follows:
		sql += fmt.Sprintf(`, counts AS (
			INSERT INTO follower_counts AS c (author, followers, shard)
			SELECT b, %scount(*), pg_backend_pid() %% %d FROM changed GROUP BY b ORDER BY b
			ON CONFLICT (author, shard) DO UPDATE SET followers = c.followers + excluded.followers)`, sign, countShards)
	case Blocks:
		sql += `, blocked AS (
			UPDATE users SET version = version + 1 WHERE id = ANY (ARRAY(SELECT b FROM changed EXCEPT SELECT a FROM changed)))`
	}
	return sql
}
