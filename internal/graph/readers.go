package graph

import (
	"context"
	"fmt"
	"iter"
	"time"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
)

// Listed is a user found by a listing of readers.
type Listed struct {
	Number ids.User
	Name   string
	Active bool
}

// ListReaders yields, in pages of size, the active readers and, if asked, the others who follow anyone.
func (g *Graph) ListReaders(ctx context.Context, inactiveToo bool, size int) iter.Seq2[[]Listed, error] {
	return func(yield func([]Listed, error) bool) {
		for after := ids.User(0); ; {
			page, err := pg.Query[Listed](ctx, g.db, `
				SELECT id, name, active FROM users WHERE id > $1 AND name IS NOT NULL AND (active OR $2 AND following > 0)
				ORDER BY id LIMIT $3`, after, inactiveToo, size)
			if err != nil {
				yield(nil, fmt.Errorf("list readers: %w", err))
			}
			if err != nil || len(page) == 0 || !yield(page, nil) {
				return
			}
			after = page[len(page)-1].Number
		}
	}
}

// SampleReaders picks up to n active readers at random.
func (g *Graph) SampleReaders(ctx context.Context, n int) ([]Listed, error) {
	sample, err := pg.Query[Listed](ctx, g.db, "SELECT id, name, active FROM users WHERE active AND name IS NOT NULL ORDER BY random() LIMIT $1", n)
	if err != nil {
		return nil, fmt.Errorf("sample readers: %w", err)
	}
	return sample, nil
}

// Idlest yields, in pages, the feeds of the active readers last recorded at least idle ago, longest away first.
func (g *Graph) Idlest(ctx context.Context, idle time.Duration) iter.Seq2[[]ids.Feed, error] {
	type visit struct {
		Reader ids.User
		At     time.Time
	}
	return func(yield func([]ids.Feed, error) bool) {
		for after := (visit{}); ; {
			visits, err := pg.Query[visit](ctx, g.db, `
				SELECT id, last_active FROM users
				WHERE active AND last_active BETWEEN $1 AND now() - $3::interval AND (last_active, id) > ($1, $2)
				ORDER BY last_active, id LIMIT 200`, after.At, after.Reader, idle)
			if err != nil {
				yield(nil, fmt.Errorf("list idle readers: %w", err))
				return
			}
			var page []ids.Feed
			for _, after = range visits {
				page = append(page, HomeOf(after.Reader))
			}
			if len(page) == 0 || !yield(page, nil) {
				return
			}
		}
	}
}

// Name returns the app's id of a numbered user, or "" if they are erased.
func (g *Graph) Name(ctx context.Context, user ids.User) (name string, err error) {
	if err = g.db.QueryRow(ctx, "SELECT coalesce((SELECT name FROM users WHERE id = $1), '')", user).Scan(&name); err != nil {
		return "", fmt.Errorf("name a user: %w", err)
	}
	return name, nil
}
