package plan

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/pg"
)

// Graph is a follow graph held in memory, at 8 bytes a follow.
type Graph struct {
	users   []user
	follows []follow // ascending, without repeats
}

type user struct {
	followers int
	posts     int // among the latest
	active    bool
}

// follow packs two indexes of users, so that sorting groups a reader's follows.
type follow uint64

func (f follow) reader() int { return int(f >> 32) }
func (f follow) author() int { return int(uint32(f)) }

// builder numbers users in the order they are first named, as an import does.
type builder[Name comparable] struct {
	Graph
	numbers map[Name]int
}

func (b *builder[Name]) number(name Name) int {
	n, known := b.numbers[name]
	if !known {
		n = len(b.users)
		b.numbers[name], b.users = n, append(b.users, user{})
	}
	return n
}

func (b *builder[Name]) add(reader, author Name) {
	b.follows = append(b.follows, follow(b.number(reader))<<32|follow(b.number(author)))
}

func (b *builder[Name]) finish() *Graph {
	g := b.Graph // a copy, so that the names can be freed
	slices.Sort(g.follows)
	g.follows = slices.Compact(g.follows)
	for _, f := range g.follows {
		g.users[f.author()].followers++
	}
	return &g
}

// FromEdges takes the follows of an edge list, and stops at its first error.
func FromEdges(follows iter.Seq2[graph.Edge, error]) (*Graph, error) {
	b := builder[string]{numbers: map[string]int{}}
	for edge, err := range follows {
		if err != nil {
			return nil, err
		}
		b.add(edge.From, edge.To)
	}
	return b.finish(), nil
}

// FromDatabase reads the live graph, who is active, and who wrote the latest million posts.
// It scans the follows once and locks no row.
func FromDatabase(ctx context.Context, db *pg.DB) (*Graph, error) {
	b := builder[int64]{numbers: map[int64]int{}}
	snapshot := pgx.TxOptions{BeginQuery: "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL enable_seqscan = on"}
	err := pgx.BeginTxFunc(ctx, db, snapshot, func(tx pgx.Tx) (err error) {
		each := func(sql string, use func(user int64, value int64)) {
			if err == nil {
				var user, value int64
				rows, _ := tx.Query(ctx, sql) // the error comes through rows
				_, err = pgx.ForEachRow(rows, []any{&user, &value}, func() error { use(user, value); return nil })
			}
		}
		each("SELECT id, active::int FROM users WHERE name IS NOT NULL ORDER BY id", func(id, active int64) {
			n := b.number(id)
			b.users[n].active = active == 1
		})
		// Erased users have no number, though their rows may not be purged yet.
		each("SELECT author, count(*) FROM (SELECT author FROM posts ORDER BY id DESC LIMIT 1000000) latest GROUP BY 1", func(id, posts int64) {
			if n, known := b.numbers[id]; known {
				b.users[n].posts = int(posts)
			}
		})
		each("SELECT follower, author FROM follows", func(reader, author int64) {
			_, readerKnown := b.numbers[reader]
			if _, authorKnown := b.numbers[author]; readerKnown && authorKnown {
				b.add(reader, author)
			}
		})
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("read the graph: %w", err)
	}
	return b.finish(), nil
}
