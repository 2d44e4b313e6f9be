// Package policy decides who is pushed, and how fast: authors' tiers (tiers.go), their delivery rates
// (rates.go), operators' overrides of both, and push or pull for each follow (review.go).
//
// It changes what a feed costs, never what it holds: a read merges in whatever was not pushed.
package policy

import (
	"context"
	"fmt"
	"time"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/metrics"
	"github.com/fanline/fanline/internal/platform/pg"
)

// Options are a Policy's settings.
type Options struct {
	PullAbove  int           // followers above which an author enters the pull tier
	PushBelow  int           // followers below which they leave it
	Dwell      time.Duration // least time between an author's moves, or a reader's flips
	Adaptive   bool          // choose push or pull for each follow
	RecentSets int           // that an API process keeps, which sets the price of a merge
}

// Policy makes the decisions, a batch at a time. Any number of processes may do so at once.
type Policy struct {
	db      *pg.DB
	graph   *graph.Graph
	opts    Options
	metrics *metrics.Set

	reviewed *ids.User // where Review's round of readers has got to
}

// New returns a Policy.
func New(db *pg.DB, g *graph.Graph, opts Options, m *metrics.Set) *Policy {
	return &Policy{db: db, graph: g, opts: opts, metrics: m}
}

// ExpireOverrides removes the overrides that have run out. They have no effect meanwhile.
func (p *Policy) ExpireOverrides(ctx context.Context) error {
	if _, err := p.db.Exec(ctx, "DELETE FROM overrides WHERE coalesce(greatest(tier_until, rate_until) < now(), true)"); err != nil {
		return fmt.Errorf("remove expired overrides: %w", err)
	}
	return nil
}

// Purge removes all that was decided or counted about an erased user.
func (p *Policy) Purge(ctx context.Context, user ids.User) error {
	_, err := p.db.Exec(ctx, `
		WITH tier AS (DELETE FROM tiers WHERE author = $1), override AS (DELETE FROM overrides WHERE author = $1),
		budget AS (DELETE FROM budgets WHERE author = $1)
		DELETE FROM rates WHERE user_id = $1`, user)
	if err != nil {
		return fmt.Errorf("purge policy: %w", err)
	}
	return nil
}
