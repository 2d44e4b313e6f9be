package fanout

import (
	"context"
	"fmt"

	"github.com/fanline/fanline/internal/fanout/queue"
	"github.com/fanline/fanline/internal/platform/pg"
)

// Backlog is what one queue still owes.
type Backlog struct {
	Queue           queue.Name `json:"queue"`
	PendingPosts    int64      `json:"pending_posts" doc:"Accepted posts not yet delivered to everyone"`
	OldestPendingMS int64      `json:"oldest_pending_ms"`
	OpenChunks      int64      `json:"open_chunks" doc:"Chunks queued or running"`
	FailingChunks   int64      `json:"failing_chunks" doc:"Open chunks that have been queued again three times or more"`
}

// maxCounted bounds the cost of reading a queue's backlog. Past it, the figures are lower bounds.
const maxCounted = 2_000_000

// Backlogs reads every queue's backlog from Postgres, so it is right whatever else is down.
// After the clock has gone back, ids run ahead of it, and the dates of the posts give the age.
func (f *Fanout) Backlogs(ctx context.Context) ([]Backlog, error) {
	backlogs, err := pg.Query[Backlog](ctx, f.deps.DB, `
		SELECT q.name, waiting.posts + (
				SELECT count(DISTINCT p) FROM chunks c, unnest(c.posts) p WHERE c.since > 0 AND c.large = q.large
				AND (SELECT true FROM outbox WHERE large = q.large AND author = c.author AND post = p) IS NULL),
			coalesce(greatest(post_id_at(clock_timestamp()) - least(waiting.since, open.since, (
				SELECT post_id_at(min(created_at)) FROM (
					SELECT created_at FROM posts WHERE id > least(waiting.since, open.since) ORDER BY id LIMIT 20) next)), 0) >> 11, 0) / 1000,
			open.chunks, open.failing
		FROM (VALUES ($1::text, false), ($2::text, true)) q (name, large),
		LATERAL (SELECT count(*) AS posts, min(since) AS since FROM (SELECT since FROM outbox WHERE large = q.large LIMIT $3) counted) waiting,
		LATERAL (SELECT count(*) AS chunks, count(*) FILTER (WHERE attempt >= 3) AS failing, min(since) AS since
			FROM chunks WHERE since > 0 AND large = q.large) open`, string(queue.Small), string(queue.Large), maxCounted)
	if err != nil {
		return nil, fmt.Errorf("read the backlog: %w", err)
	}
	return backlogs, nil
}
