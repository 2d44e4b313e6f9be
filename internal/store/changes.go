package store

import (
	"context"
	"fmt"
)

// change is an entry in the log of edits, deletes, erasures and tier moves.
type change struct {
	Seq     int64
	Kind    string
	Subject int64
}

// PruneChanges forgets a batch of old changes and reports how many. A mirror that needed them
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
