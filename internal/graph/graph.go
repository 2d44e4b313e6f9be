// Package graph owns users and what ties them together: follows, mutes and blocks, follower
// counts, activity and tiers.
//
// Every change to a reader's edges or activity locks that reader's row first (several in id
// order) and raises its version in the same transaction. The lock keeps a follow from racing a
// return; the version makes whatever was cached for the reader cold.
package graph

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/fanline/fanline/internal/config"
	"github.com/fanline/fanline/internal/fault"
	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/pg"
)

// Graph reads and changes the graph in Postgres.
type Graph struct {
	db  *pgxpool.Pool
	cfg config.Config
}

// New returns the Graph stored in db.
func New(db *pgxpool.Pool, cfg config.Config) *Graph { return &Graph{db: db, cfg: cfg} }

// User is a user's public summary.
type User struct {
	Number    ids.User `json:"-"`
	ID        string   `json:"id"`
	Followers int64    `json:"followers"`
	Following int64    `json:"following"`
	Tier      Tier     `json:"tier" enum:"push,pull"`
	Active    bool     `json:"active"`
}

// User looks a user up by the app's id.
func (g *Graph) User(ctx context.Context, name string) (User, error) {
	var u User
	err := g.db.QueryRow(ctx, `
		SELECT id, name, (SELECT coalesce(sum(followers), 0) FROM follower_counts WHERE author = id), following,
			CASE WHEN EXISTS (SELECT FROM tiers WHERE author = id AND pulled) THEN 'pull' ELSE 'push' END, active
		FROM users WHERE name = $1`, name).Scan(&u.Number, &u.ID, &u.Followers, &u.Following, &u.Tier, &u.Active)
	if errors.Is(err, pgx.ErrNoRows) {
		return u, fault.New(fault.NotFound, "user", "%q is unknown; a user exists once a post or a follow names them", name)
	}
	if err != nil {
		return u, fmt.Errorf("read user: %w", err)
	}
	return u, nil
}

// resolve numbers the named users, creating the new ones, and holds off their erasure until tx ends.
func resolve(ctx context.Context, tx pgx.Tx, numbers map[string]ids.User) error {
	names := slices.Collect(maps.Keys(numbers))
	for _, name := range names {
		numbers[name] = 0 // what an earlier attempt found may have been rolled back
	}
	for _, create := range []bool{false, true} {
		var batch pgx.Batch
		if create {
			batch.Queue("SELECT create_users($1)", names)
		}
		batch.Queue("SELECT name, id FROM users WHERE name = ANY($1) FOR KEY SHARE", names).Query(func(rows pgx.Rows) error {
			var name string
			var id int64
			_, err := pgx.ForEachRow(rows, []any{&name, &id}, func() error {
				numbers[name] = ids.User(id)
				return nil
			})
			return err
		})
		if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
			return err
		}
		if names = slices.DeleteFunc(names, func(name string) bool { return numbers[name] != 0 }); len(names) == 0 {
			return nil
		}
	}
	return pg.ErrRaced // erased between being created and being read
}

func lockReaders(ctx context.Context, tx pgx.Tx, readers []int64) error {
	_, err := tx.Exec(ctx, "SELECT count(*) FROM (SELECT FROM users WHERE id = ANY($1) ORDER BY id FOR NO KEY UPDATE) locked", readers)
	return err
}
