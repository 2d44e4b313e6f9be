package fanout

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/pg"
)

// Author is how one author's posts are being delivered.
type Author struct {
	ID           string     `json:"id"`
	Followers    int64      `json:"followers"`
	Tier         graph.Tier `json:"tier"`
	TierUntil    *time.Time `json:"tier_until,omitzero"` // the end of an override
	Rate         int64      `json:"rate"`                // 0 is unlimited
	RateUntil    *time.Time `json:"rate_until,omitzero"` // the end of an override
	RecentPosts  int64      `json:"recent_posts"`        // in the last minute, among the newest 10,000 posts
	WaitingPosts int64      `json:"waiting_posts"`       // not yet wholly queued
	Throttled    bool       `json:"throttled"`           // those posts wait on the rate
}

// NotableAuthors returns up to limit of the authors who are overridden, throttled, waiting, pulled
// or busy, in that order. Busy authors rank by recent posts times followers.
func NotableAuthors(ctx context.Context, db *pgxpool.Pool, defaultRate, limit int) ([]Author, error) {
	authors, err := pg.Query[Author](ctx, db, `
		WITH notable AS (
			SELECT author, sum(recent)::bigint AS recent, sum(waiting)::bigint AS waiting FROM (
				(SELECT author, 1, 0 FROM posts WHERE id > post_id_at(now() - interval '1 minute') ORDER BY id DESC LIMIT 10000) UNION ALL
				(SELECT author, 0, count(*) FROM outbox WHERE large IN (false, true) GROUP BY large, author ORDER BY 3 DESC LIMIT 1000) UNION ALL
				SELECT author, 0, 0 FROM tiers WHERE pulled UNION ALL
				SELECT author, 0, 0 FROM tier_overrides WHERE author > 0 AND until > now() UNION ALL
				SELECT author, 0, 0 FROM rate_overrides WHERE author > 0 AND until > now()) seen (author, recent, waiting)
			GROUP BY author)
		SELECT name, followers, CASE WHEN facts.pulled THEN 'pull' ELSE 'push' END, t.until, coalesce(r.rate, $1), r.until, recent, waiting, throttled
		FROM notable n JOIN users ON id = n.author AND name IS NOT NULL
		LEFT JOIN tier_overrides t ON t.author = n.author AND t.until > now()
		LEFT JOIN rate_overrides r ON r.author = n.author AND r.until > now(),
		LATERAL (SELECT
			(SELECT coalesce(sum(followers), 0)::bigint FROM follower_counts WHERE author = n.author) AS followers,
			EXISTS (SELECT FROM tiers WHERE author = n.author AND pulled) AS pulled,
			waiting > 0 AND EXISTS (SELECT FROM budgets WHERE author = n.author AND spent_until > now()) AS throttled OFFSET 0) facts
		ORDER BY coalesce(t.until, r.until) IS NULL, throttled DESC, waiting DESC, facts.pulled DESC, recent * followers DESC, followers DESC, name
		LIMIT $2`, int64(defaultRate), limit)
	if err != nil {
		return nil, fmt.Errorf("list notable authors: %w", err)
	}
	return authors, nil
}
