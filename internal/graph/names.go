package graph

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/platform/fault"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
)

// CheckCreatable refuses a write that would create a user whose id ids.CheckNewUser refuses.
// A user who is stored under such an id passes. Other ids cost no query.
func (g *Graph) CheckCreatable(ctx context.Context, field, name string) error {
	refusal := ids.CheckNewUser(field, name)
	if refusal == nil {
		return nil
	}
	_, err := g.User(ctx, name)
	if fault.Is(err, fault.NotFound) {
		return refusal
	}
	return err
}

// Create returns the number of the user named in field, whom it creates if they are new.
func (g *Graph) Create(ctx context.Context, field, name string) (user ids.User, err error) {
	if err := g.CheckCreatable(ctx, field, name); err != nil {
		return 0, err
	}
	err = pg.Tx(ctx, g.db, func(tx pgx.Tx) error {
		numbers, err := resolve(ctx, tx, []string{name}, false)
		user = ids.User(numbers[name])
		return err
	})
	if err != nil {
		return 0, fmt.Errorf("create user: %w", err)
	}
	return user, nil
}
