package store

import (
	"context"
	"fmt"

	"github.com/fanline/fanline/internal/platform/pg"
)

// ChangeKind says what happened to a Change's subject. The values are stored.
type ChangeKind string

// The kinds of change. The subject of PostChanged is a post, and that of the others a user.
const (
	PostChanged     ChangeKind = "post"    // edited, scored, deleted, or given a backdated repost
	HistoryChanged  ChangeKind = "history" // the author has a new post that is not among the newest
	UserErased      ChangeKind = "erase"
	EnteredPullTier ChangeKind = "pull"
	LeftPullTier    ChangeKind = "push"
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

// NewEpoch is the statement that makes every cache cold, for writes too large to log.
const NewEpoch = "UPDATE cache_state SET epoch = hashtextextended(gen_random_uuid()::text, 0)"

// RecordRedis names the Redis primaries that hold the timelines. If they are not those that were
// named before, it starts a new epoch and reports so.
func (p *Posts) RecordRedis(ctx context.Context, identity int64) (changed bool, err error) {
	tag, err := p.db.Exec(ctx, NewEpoch+", redis = $1 WHERE redis <> $1 AND $1 <> 0", identity)
	if err != nil {
		return false, fmt.Errorf("record the Redis identity: %w", err)
	}
	return tag.RowsAffected() > 0, nil
}
