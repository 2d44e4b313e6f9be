package policy

import (
	"context"
	"fmt"
	"math/bits"
	"time"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/pg"
)

// standing is what the tier rule knows of an author.
type standing struct {
	Author    ids.User
	Followers int
	Pulled    bool
	Dwelling  bool  // they moved less than the dwell time ago
	Override  *bool // an operator holds them in the pull tier, or out of it
}

// belongsInPullTier is the tier rule. The gap between the two thresholds and the dwell time keep an
// author near the line from flapping.
func (o Options) belongsInPullTier(s standing) bool {
	switch {
	case s.Override != nil:
		return *s.Override
	case s.Dwelling:
		return s.Pulled
	case s.Pulled:
		return s.Followers >= o.PushBelow
	}
	return s.Followers > o.PullAbove
}

// movesPerPass bounds one hold of the order lock, which each move takes.
const movesPerPass = 100

// Retier moves a batch of the authors who are in the wrong tier, the largest first, and reports
// whether it moved any.
func (p *Policy) Retier(ctx context.Context) (moved bool, err error) {
	toPush, toPull := p.metrics.TierChanges.WithLabelValues(string(graph.Push)), p.metrics.TierChanges.WithLabelValues(string(graph.Pull))
	standings, err := p.standings(ctx)
	if err != nil {
		return false, err
	}
	var authors []int64
	var pulls []bool
	for _, s := range standings {
		if pull := p.opts.belongsInPullTier(s); pull != s.Pulled && len(authors) < movesPerPass {
			authors, pulls = append(authors, int64(s.Author)), append(pulls, pull)
		}
	}
	if len(authors) == 0 {
		return false, nil
	}
	// set_tier is false for a move that another scheduler has just made.
	moves, err := pg.Column[bool](ctx, p.db, "SELECT pull FROM unnest($1::bigint[], $2::boolean[]) m (author, pull) WHERE set_tier(author, pull)", authors, pulls)
	if err != nil {
		return false, fmt.Errorf("move authors between tiers: %w", err)
	}
	for _, pull := range moves {
		if pull {
			toPull.Inc()
		} else {
			toPush.Inc()
		}
	}
	return len(moves) > 0, nil
}

// standings lists, largest first, the authors who could be in the wrong tier.
func (p *Policy) standings(ctx context.Context) ([]standing, error) {
	// Anyone above the threshold has a shard of their count above its share, so only big authors are looked at.
	magnitude := bits.Len(uint(p.opts.PullAbove/graph.CountShards)) - 1
	standings, err := pg.Query[standing](ctx, p.db, `
		SELECT c.author, (SELECT coalesce(sum(followers), 0) FROM follower_counts WHERE author = c.author) AS followers,
			coalesce(t.pulled, false), coalesce(t.changed_at > now() - $2::interval, false), o.pulled
		FROM (
			SELECT author FROM follower_counts WHERE magnitude >= $1 UNION
			SELECT author FROM tiers WHERE pulled UNION
			SELECT author FROM overrides) c
		LEFT JOIN tiers t ON t.author = c.author
		LEFT JOIN overrides o ON o.author = c.author AND o.tier_until > now()
		ORDER BY followers DESC`, magnitude, p.opts.Dwell)
	if err != nil {
		return nil, fmt.Errorf("list large authors: %w", err)
	}
	return standings, nil
}

// OverrideTier moves an author now and holds them there for the given time.
func (p *Policy) OverrideTier(ctx context.Context, author ids.User, tier graph.Tier, hold time.Duration) error {
	err := pg.Write(ctx, p.db, `
		WITH held AS (
			INSERT INTO overrides (author, pulled, tier_until) VALUES ($1, $2, now() + $3::interval)
			ON CONFLICT (author) DO UPDATE SET pulled = excluded.pulled, tier_until = excluded.tier_until RETURNING author, pulled)
		SELECT set_tier(author, pulled) FROM held`, author, tier == graph.Pull, hold)
	if err != nil {
		return fmt.Errorf("override tier: %w", err)
	}
	return nil
}

// ReleaseTier hands an author back to the tier rule.
func (p *Policy) ReleaseTier(ctx context.Context, author ids.User) error {
	if err := pg.Write(ctx, p.db, "UPDATE overrides SET pulled = NULL, tier_until = NULL WHERE author = $1", author); err != nil {
		return fmt.Errorf("release tier: %w", err)
	}
	return nil
}
