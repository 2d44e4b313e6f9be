package graph

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/platform/fault"
	"github.com/fanline/fanline/internal/platform/ids"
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

// CountShards is how many rows an author's follower count is spread over.
const CountShards = 8

// pairs are edges by user number, in the parallel arrays that SQL takes.
type pairs struct{ from, to []int64 }

func (p pairs) bothWays() pairs {
	return pairs{slices.Concat(p.from, p.to), slices.Concat(p.to, p.from)}
}

// distinct returns the pairs in order, without repeats.
func (p pairs) distinct() (d pairs) {
	edges := make([][2]int64, 0, len(p.from))
	for i, to := range p.to {
		edges = append(edges, [2]int64{p.from[i], to})
	}
	slices.SortFunc(edges, func(a, b [2]int64) int { return slices.Compare(a[:], b[:]) })
	for _, edge := range slices.Compact(edges) {
		d.from, d.to = append(d.from, edge[0]), append(d.to, edge[1])
	}
	return d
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

// insert relies on the readers' locks instead of ON CONFLICT, which costs twice as much, and does
// not look for the edges of a reader who has none.
func (r Relation) insert(ctx context.Context, tx pgx.Tx, p pairs, readers locked, limit int) (added int, err error) {
	columns, args := "a, b", []any{p.from, p.to, limit, readers.linked}
	if r == Follows {
		const active = "a IN (SELECT unnest($5::bigint[]))"
		columns += ", " + active + ", CASE WHEN " + active + " THEN (SELECT edge_version + 1 FROM users WHERE id = a) END"
		args = append(args, readers.active)
	}
	var over *string
	err = tx.QueryRow(ctx, r.accounted("+", `
		INSERT INTO `+r.table+` SELECT `+columns+` FROM (SELECT unnest($1::bigint[]), unnest($2::bigint[])) e (a, b)
		WHERE a NOT IN (SELECT unnest($4::bigint[])) OR (SELECT false FROM `+r.table+` WHERE `+r.from+` = a AND `+r.to+` = b) IS NULL`)+`
		SELECT (SELECT count(*) FROM changed), min(name) FILTER (WHERE total > $3) FROM readers`, args...).Scan(&added, &over)
	if err == nil && over != nil {
		return 0, r.errOverLimit(*over, limit)
	}
	return added, err
}

func (r Relation) errOverLimit(user string, limit int) error {
	return fault.New(fault.Invalid, r.from, "%q would pass the limit of %d %s (FANLINE_MAX_FOLLOWING); remove some first", user, limit, r)
}

func (r Relation) delete(ctx context.Context, tx pgx.Tx, p pairs) error {
	_, err := tx.Exec(ctx, r.accounted("-", `
		DELETE FROM `+r.table+` USING unnest($1::bigint[], $2::bigint[]) e (a, b) WHERE `+r.from+` = a AND `+r.to+` = b`)+`
		SELECT`, p.from, p.to)
	return err
}

// newView records, on a reader's row, that what they see has changed.
const newView = "edge_version = edge_version + 1, view_version = nextval('view_versions')"

// accounted wraps an insert or a delete in the WITH clause that keeps versions and counts in step.
func (r Relation) accounted(sign, statement string) string {
	sql := fmt.Sprintf(`
		WITH changed AS (%[1]s RETURNING %[2]s AS a, %[3]s AS b),
		readers AS (
			UPDATE users SET `+newView+`, %[4]s = %[4]s %[5]s n
			FROM (SELECT a, count(*) AS n FROM changed GROUP BY a) c WHERE id = a
			RETURNING name, %[4]s AS total)`, statement, r.from, r.to, r.counter, sign)
	switch r {
	case Follows:
		sql += fmt.Sprintf(`, counts AS (
			INSERT INTO follower_counts AS c (author, followers, shard)
			SELECT b, %scount(*), pg_backend_pid() %% %d FROM changed GROUP BY b ORDER BY b
			ON CONFLICT (author, shard) DO UPDATE SET followers = c.followers + excluded.followers)`, sign, CountShards)
	case Blocks:
		sql += `, blocked AS (
			UPDATE users SET ` + newView + ` WHERE id = ANY (ARRAY(SELECT b FROM changed EXCEPT SELECT a FROM changed)))`
	}
	return sql
}
