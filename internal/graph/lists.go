package graph

import (
	"context"
	"fmt"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
)

// Member is one user in a list. Lists run in order of Number.
type Member struct {
	Number ids.User
	Name   string
}

// Has reports whether the edge exists.
func (g *Graph) Has(ctx context.Context, rel Relation, edge Edge) (found bool, err error) {
	err = g.db.QueryRow(ctx, fmt.Sprintf(`
		SELECT EXISTS (SELECT FROM %s
			WHERE %s = (SELECT id FROM users WHERE name = $1) AND %s = (SELECT id FROM users WHERE name = $2))`,
		rel.table, rel.from, rel.to), edge.From, edge.To).Scan(&found)
	if err != nil {
		return false, fmt.Errorf("look in %s: %w", rel, err)
	}
	return found, nil
}

// List returns up to limit of those whom the user follows, mutes or blocks, numbered above after.
func (g *Graph) List(ctx context.Context, rel Relation, name string, after ids.User, limit int) ([]Member, error) {
	return g.members(ctx, memberQuery(rel.table, rel.from, rel.to, "true"), name, after, limit)
}

// Followers returns up to limit of the user's followers, numbered above after.
func (g *Graph) Followers(ctx context.Context, name string, after ids.User, limit int) ([]Member, error) {
	// The index keeps pushed and unpushed followers apart.
	return g.members(ctx, memberQuery("follows", "author", "follower", "push")+" UNION ALL "+
		memberQuery("follows", "author", "follower", "NOT push")+" ORDER BY 1 LIMIT $3", name, after, limit)
}

func memberQuery(table, owner, member, condition string) string {
	return fmt.Sprintf(`(
		SELECT %[3]s, name FROM %[1]s, LATERAL (SELECT name FROM users WHERE id = %[3]s AND name IS NOT NULL LIMIT 1) u
		WHERE %[2]s = (SELECT id FROM users WHERE name = $1) AND %[4]s AND %[3]s > $2
		ORDER BY %[3]s LIMIT $3)`, table, owner, member, condition)
}

func (g *Graph) members(ctx context.Context, sql, name string, after ids.User, limit int) ([]Member, error) {
	members, err := pg.Query[Member](ctx, g.db, sql, name, after, limit)
	if err != nil {
		return nil, fmt.Errorf("list users: %w", err)
	}
	return members, nil
}
