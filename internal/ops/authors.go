package ops

import (
	"context"
	"fmt"
	"time"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/pg"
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

// mostAuthors bounds the authors in an Overview.
const mostAuthors = 50

// notableAuthors returns the authors who are overridden, throttled, waiting, pulled
// or busy, in that order. Busy authors rank by recent posts times followers.
func (o *Ops) notableAuthors(ctx context.Context) ([]Author, error) {
	// The conditions that are always true let each table be read through an index, and OFFSET 0
	// has each fact worked out once.
	authors, err := pg.Query[Author](ctx, o.DB, `
		WITH notable AS (
			SELECT author, sum(recent)::bigint AS recent, sum(waiting)::bigint AS waiting FROM (
				(SELECT author, 1, 0 FROM posts WHERE id > post_id_at(now() - interval '1 minute') ORDER BY id DESC LIMIT 10000) UNION ALL
				(SELECT author, 0, count(*) FROM outbox WHERE large IN (false, true) GROUP BY large, author ORDER BY 3 DESC LIMIT 1000) UNION ALL
				SELECT author, 0, 0 FROM tiers WHERE pulled UNION ALL
				SELECT author, 0, 0 FROM overrides WHERE author > 0 AND greatest(tier_until, rate_until) > now()) seen (author, recent, waiting)
			GROUP BY author)
		SELECT name, followers, CASE WHEN facts.pulled THEN 'pull' ELSE 'push' END, t.tier_until, coalesce(r.rate, $1), r.rate_until, recent, waiting, throttled
		FROM notable n JOIN users ON id = n.author AND name IS NOT NULL
		LEFT JOIN overrides t ON t.author = n.author AND t.tier_until > now()
		LEFT JOIN overrides r ON r.author = n.author AND r.rate_until > now(),
		LATERAL (SELECT
			(SELECT coalesce(sum(followers), 0)::bigint FROM follower_counts WHERE author = n.author) AS followers,
			EXISTS (SELECT FROM tiers WHERE author = n.author AND pulled) AS pulled,
			waiting > 0 AND EXISTS (SELECT FROM budgets WHERE author = n.author AND spent_until > now()) AS throttled OFFSET 0) facts
		ORDER BY coalesce(t.tier_until, r.rate_until) IS NULL, throttled DESC, waiting DESC, facts.pulled DESC, recent * followers DESC, followers DESC, name
		LIMIT $2`, int64(o.AuthorRate), mostAuthors)
	if err != nil {
		return nil, fmt.Errorf("list notable authors: %w", err)
	}
	return authors, nil
}
