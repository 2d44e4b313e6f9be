package store

import (
	"context"
	"fmt"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
)

// ChangeKind says what happened to a Change's subject. The values are stored.
type ChangeKind string

// The kinds of change.
const (
	PostChanged     ChangeKind = "post" // the subject, a post, was edited, scored or deleted
	UserErased      ChangeKind = "erase"
	EnteredPullTier ChangeKind = "pull"
	LeftPullTier    ChangeKind = "push"
	PostsImported   ChangeKind = "import" // the subject is the newest of them; Backfills has the authors
	RedisChanged    ChangeKind = "redis"  // no subject; RedisState has the rest
)

// Change is an entry in the change log. Seq has no gaps.
type Change struct {
	Seq     int64
	Kind    ChangeKind
	Subject int64
}

// Changes returns the entries in (after, through] that have not been pruned.
func (p *Posts) Changes(ctx context.Context, after, through int64) ([]Change, error) {
	changes, err := pg.Query[Change](ctx, p.db, "SELECT seq, kind, subject FROM changes WHERE seq > $1 AND seq <= $2 ORDER BY seq", after, through)
	if err != nil {
		return nil, fmt.Errorf("read the change log: %w", err)
	}
	return changes, nil
}

// PruneChanges forgets a batch of old changes and reports how many. A cache that needed them
// sees the gap. The last one stays, to number the next.
func (p *Posts) PruneChanges(ctx context.Context) (int, error) {
	tag, err := p.db.Exec(ctx, `
		DELETE FROM changes WHERE seq = ANY (ARRAY(
			SELECT seq FROM (
				SELECT seq, logged_at FROM changes WHERE seq < (SELECT max(seq) FROM changes) ORDER BY seq LIMIT 5000) oldest
			WHERE logged_at < now() - interval '10 minutes'))`)
	if err != nil {
		return 0, fmt.Errorf("prune changes: %w", err)
	}
	return int(tag.RowsAffected()), nil
}

// Backfill is the last import of an author's posts. Imports are not delivered, so a timeline from
// before that change may lack them.
type Backfill struct {
	Author ids.User
	Change int64
}

// Backfills returns up to limit of those after a change, the latest first.
func (p *Posts) Backfills(ctx context.Context, after int64, limit int) ([]Backfill, error) {
	backfills, err := pg.Query[Backfill](ctx, p.db, "SELECT author, change FROM backfills WHERE change > $1 ORDER BY change DESC LIMIT $2", after, limit)
	if err != nil {
		return nil, fmt.Errorf("list imported authors: %w", err)
	}
	return backfills, nil
}

// RedisState says which Redis holds the timelines, and which of those in it may be short of posts.
type RedisState struct {
	Identity  int64   // of its primaries
	Change    int64   // the one that named them
	ColdBelow []int64 // for each bucket, the first change at which a timeline may have been built
}

// RedisState reads it.
func (p *Posts) RedisState(ctx context.Context) (state RedisState, err error) {
	err = p.db.QueryRow(ctx, "SELECT identity, change, cold_below FROM redis_state").Scan(&state.Identity, &state.Change, &state.ColdBelow)
	if err != nil {
		return state, fmt.Errorf("read which Redis is in use: %w", err)
	}
	return state, nil
}
