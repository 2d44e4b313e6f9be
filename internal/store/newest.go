package store

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
)

// Newest returns the newest n ids in (after, before) among the authors' posts, newest first.
//
// It samples each author, which bounds how old the nth can be, then reads on only from the
// authors still above that bound. The cost follows authors + n, not their product.
func (p *Posts) Newest(ctx context.Context, authors []ids.User, after, before ids.Post, n int) ([]ids.Post, error) {
	befores := slices.Repeat([]ids.Post{before}, len(authors))
	var newest []ids.Post
	for each := 0; len(authors) > 0; {
		each = min(n, max(4*each, 2*n/len(authors)+1))
		lists, err := p.NewestOfEach(ctx, authors, befores, after, each)
		if err != nil {
			return nil, err
		}
		newest = append(newest, slices.Concat(lists...)...)
		slices.Sort(newest)
		if len(newest) >= n {
			newest = newest[len(newest)-n:]
			after = newest[0]
		}
		var more []ids.User
		befores = befores[:0]
		for i, list := range lists {
			if len(list) == each && list[0] > after {
				more, befores = append(more, authors[i]), append(befores, list[0])
			}
		}
		authors = more
	}
	slices.Reverse(newest)
	return newest, nil
}

// NewestOfEach returns, ascending, each author's newest n ids above after and below their own before.
func (p *Posts) NewestOfEach(ctx context.Context, authors []ids.User, befores []ids.Post, after ids.Post, n int) ([][]ids.Post, error) {
	packed, err := p.packedLists(ctx, `
		SELECT (SELECT string_agg(int8send(live_id), '') FROM (
			SELECT live_id FROM posts WHERE author = a.author AND live_id > $3 AND live_id < a.before
			ORDER BY live_id DESC LIMIT $4) newest)
		FROM unnest($1::bigint[], $2::bigint[]) a (author, before)`, ids.Ints(authors), ids.Ints(befores), int64(after), n)
	if err != nil {
		return nil, fmt.Errorf("list the newest posts: %w", err)
	}
	lists := make([][]ids.Post, len(packed))
	for i := range packed {
		lists[i] = ids.Unpack[ids.Post](packed[i])
		slices.Reverse(lists[i])
	}
	return lists, nil
}

// packedLists runs a heavy query whose rows are each a list of packed numbers.
func (p *Posts) packedLists(ctx context.Context, sql string, args ...any) ([][]byte, error) {
	return pg.Select[[]byte]{SQL: sql, Scan: pgx.RowTo[[]byte]}.Run(ctx, p.heavy, args...)
}

// Entry is a post's id and author.
type Entry struct {
	ID     ids.Post
	Author ids.User
}

// Reposts returns up to limit of each original's reposts that are not deleted.
func (p *Posts) Reposts(ctx context.Context, originals []ids.Post, limit int) ([][]Entry, error) {
	return p.reposts(ctx, originals, "LIMIT $2", limit)
}

// RepostsBy is Reposts for all those by the given authors.
func (p *Posts) RepostsBy(ctx context.Context, originals []ids.Post, authors []ids.User) ([][]Entry, error) {
	// The ordering keeps the planner to one index lookup for each author.
	return p.reposts(ctx, originals, "AND author = ANY($2) ORDER BY author", ids.Ints(authors))
}

func (p *Posts) reposts(ctx context.Context, originals []ids.Post, clause string, arg any) ([][]Entry, error) {
	packed, err := p.packedLists(ctx, `
		SELECT (SELECT string_agg(int8send(id) || int8send(author), '') FROM (
			SELECT id, author FROM posts WHERE repost_of = original AND NOT deleted `+clause+`) r)
		FROM unnest($1::bigint[]) original`, ids.Ints(originals), arg)
	if err != nil {
		return nil, fmt.Errorf("list reposts: %w", err)
	}
	lists := make([][]Entry, len(packed))
	for i, pairs := range packed {
		for pair := range slices.Chunk(pairs, 16) {
			lists[i] = append(lists[i], Entry{ID: ids.At[ids.Post](pair, 0), Author: ids.At[ids.User](pair, 1)})
		}
	}
	return lists, nil
}
