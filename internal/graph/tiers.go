package graph

import (
	"context"
	"fmt"
	"math/bits"
	"time"

	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/pg"
)

// Tier says how an author's posts reach readers.
type Tier string

// The tiers.
const (
	Push Tier = "push"
	Pull Tier = "pull"
)

// Retier moves a batch of the authors who are in the wrong tier, and returns where each went.
// An override decides alone. Otherwise an author must have crossed the far threshold and stayed
// in their tier for the dwell time.
func (g *Graph) Retier(ctx context.Context) ([]Tier, error) {
	// Anyone above the threshold has a shard above its share, so only big authors are looked at.
	magnitude := bits.Len(uint(g.cfg.PullAbove/countShards)) - 1
	moves, err := pg.Column[Tier](ctx, g.db, `
		WITH misplaced AS MATERIALIZED (
			SELECT c.author, NOT coalesce(t.pulled, false) AS pull
			FROM (
				SELECT author FROM follower_counts WHERE magnitude >= $1 UNION
				SELECT author FROM tiers WHERE pulled UNION
				SELECT author FROM tier_overrides) c
			LEFT JOIN tiers t ON t.author = c.author
			LEFT JOIN tier_overrides o ON o.author = c.author AND o.until > now(),
			LATERAL (SELECT coalesce(sum(followers), 0) AS followers FROM follower_counts WHERE author = c.author) n
			WHERE CASE
				WHEN o.pulled IS NOT NULL THEN o.pulled <> coalesce(t.pulled, false)
				WHEN t.changed_at > now() - $2::interval THEN false
				WHEN t.pulled THEN followers < $3::bigint
				ELSE followers > $4::bigint END
			ORDER BY followers DESC LIMIT 100)
		SELECT CASE WHEN pull THEN 'pull' ELSE 'push' END FROM misplaced WHERE set_tier(author, pull)`,
		magnitude, g.cfg.TierDwell, g.cfg.PushBelow, g.cfg.PullAbove)
	if err != nil {
		return nil, fmt.Errorf("move authors between tiers: %w", err)
	}
	return moves, nil
}

// OverrideTier moves an author now and holds them there for the given time.
func (g *Graph) OverrideTier(ctx context.Context, author ids.User, tier Tier, hold time.Duration) error {
	err := pg.Write(ctx, g.db, `
		WITH held AS (
			INSERT INTO tier_overrides VALUES ($1, $2, now() + $3::interval)
			ON CONFLICT (author) DO UPDATE SET pulled = excluded.pulled, until = excluded.until RETURNING author, pulled)
		SELECT set_tier(author, pulled) FROM held`, author, tier == Pull, hold)
	if err != nil {
		return fmt.Errorf("override tier: %w", err)
	}
	return nil
}

// ReleaseTier hands an author back to the scheduler.
func (g *Graph) ReleaseTier(ctx context.Context, author ids.User) error {
	if err := pg.Write(ctx, g.db, "DELETE FROM tier_overrides WHERE author = $1", author); err != nil {
		return fmt.Errorf("release tier: %w", err)
	}
	return nil
}
