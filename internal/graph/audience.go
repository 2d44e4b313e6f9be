package graph

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
)

// Range is the feeds numbered in (After, Through] that are pushed an author's posts. Its ends are
// fixed, so follows and unfollows elsewhere cannot move a feed out of it.
type Range struct {
	Author  ids.User `json:"author"`
	After   ids.Feed `json:"after"`
	Through ids.Feed `json:"through"`
}

// FeedsIn returns the feeds in each range, ascending.
func (g *Graph) FeedsIn(ctx context.Context, ranges []Range) ([][]ids.Feed, error) {
	authors, afters, throughs := make([]int64, len(ranges)), make([]int64, len(ranges)), make([]int64, len(ranges))
	for i, r := range ranges {
		authors[i], afters[i], throughs[i] = int64(r.Author), int64(r.After), int64(r.Through)
	}
	packed, err := pg.Column[[]byte](ctx, g.db, `
		SELECT (SELECT string_agg(int8send(follower), '') FROM follows
			WHERE author = r.author AND push AND follower > r.after AND follower <= r.through)
		FROM unnest($1::bigint[], $2::bigint[], $3::bigint[]) r (author, after, through)`, authors, afters, throughs)
	if err != nil {
		return nil, fmt.Errorf("page followers: %w", err)
	}
	feeds := make([][]ids.Feed, len(packed))
	for i := range packed {
		feeds[i] = ids.Unpack[ids.Feed](packed[i])
		slices.Sort(feeds[i]) // they are already, unless the plan changes
	}
	return feeds, nil
}

// Cut asks for the next Ranges chunks of an author's followers.
type Cut struct {
	Author ids.User
	After  ids.Feed
	Ranges int
}

// Slice is a range and the number of followers it held when it was cut.
type Slice struct {
	Range
	Followers int
}

// Cut divides followers into adjoining ranges of the given size. The range that reaches an
// author's last follower is open-ended, and may be empty.
func (g *Graph) Cut(ctx context.Context, tx pgx.Tx, cuts []Cut, size int) ([][]Slice, error) {
	authors, afters, limits := make([]int64, len(cuts)), make([]int64, len(cuts)), make([]int64, len(cuts))
	for i, c := range cuts {
		authors[i], afters[i], limits[i] = int64(c.Author), int64(c.After), int64(c.Ranges*size+1)
	}
	type found struct {
		Followers int
		Ends      []int64
	}
	// OFFSET 0 keeps the planner from building the array once for each use of it.
	rows, err := pg.Query[found](ctx, tx, `
		SELECT cardinality(f), ARRAY(SELECT f[i] FROM generate_series($4, cardinality(f) - 1, $4) i)
		FROM unnest($1::bigint[], $2::bigint[], $3::bigint[]) c (author, after, most), LATERAL (
			SELECT ARRAY(SELECT follower FROM follows WHERE author = c.author AND push AND follower > c.after
				ORDER BY follower LIMIT c.most) AS f OFFSET 0) page`, authors, afters, limits, size)
	if err != nil {
		return nil, fmt.Errorf("cut followers into ranges: %w", err)
	}
	cut := make([][]Slice, len(cuts))
	for i, c := range cuts {
		for _, end := range rows[i].Ends {
			cut[i] = append(cut[i], Slice{Range{c.Author, c.After, ids.Feed(end)}, size})
			c.After = ids.Feed(end)
		}
		if rows[i].Followers <= c.Ranges*size {
			cut[i] = append(cut[i], Slice{Range{c.Author, c.After, ids.MaxFeed}, rows[i].Followers - len(rows[i].Ends)*size})
		}
	}
	return cut, nil
}
