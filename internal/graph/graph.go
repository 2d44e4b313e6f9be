// Package graph owns users and what ties them together: follows, mutes and blocks, follower
// counts, activity and erasures.
//
// Every change to a reader's edges or activity locks that reader's row first (several in id
// order) and raises its version in the same transaction. The lock keeps a follow from racing a
// return; the version shows that the view in their timeline is out of date.
package graph

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/platform/fault"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
)

// Options are a Graph's settings.
type Options struct {
	MaxFollowing  int           // follows per user, and mutes and blocks together
	InactiveAfter time.Duration // a reader away this long gets no pushes
}

// Graph reads and changes the graph in Postgres.
type Graph struct {
	db   *pg.DB
	opts Options
}

// New returns the Graph stored in db.
func New(db *pg.DB, opts Options) *Graph { return &Graph{db: db, opts: opts} }

// Tier says how an author's posts reach readers. Package policy chooses it.
type Tier string

// The tiers.
const (
	Push Tier = "push"
	Pull Tier = "pull"
)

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

// resolve numbers the named users, creating the new ones, and holds off their erasure until tx
// ends. In bulk it holds off every erasure, which spares it a write to each user's row.
func resolve(ctx context.Context, tx pgx.Tx, names []string, bulk bool) (map[string]int64, error) {
	numbers := make(map[string]int64, len(names))
	var batch pgx.Batch
	find := "SELECT name, id FROM users WHERE name = ANY($1)"
	if bulk {
		batch.Queue("LOCK erasures IN SHARE MODE")
	} else {
		find += " FOR KEY SHARE"
	}
	for range 2 {
		batch.Queue(find, names).Query(func(rows pgx.Rows) error {
			var name string
			var id int64
			_, err := pgx.ForEachRow(rows, []any{&name, &id}, func() error {
				numbers[name] = id
				return nil
			})
			return err
		})
		if err := tx.SendBatch(ctx, &batch).Close(); err != nil {
			return nil, err
		}
		if names = slices.DeleteFunc(slices.Clone(names), func(name string) bool { return numbers[name] != 0 }); len(names) == 0 {
			return numbers, nil
		}
		batch = pgx.Batch{}
		batch.Queue("SELECT create_users($1)", names)
	}
	return nil, pg.ErrRaced // erased between being created and being read
}

// lockedReaders takes readers' rows in id order, which keeps two writers from deadlocking.
const lockedReaders = "SELECT * FROM users WHERE id = ANY($1) ORDER BY id FOR NO KEY UPDATE"

func lockReaders(ctx context.Context, tx pgx.Tx, readers []int64) error {
	_, err := tx.Exec(ctx, "SELECT count(*) FROM ("+lockedReaders+") r", readers)
	return err
}
