package scheduler

import (
	"context"
	"fmt"

	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/fanout"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/pg"
	"github.com/fanline/fanline/internal/store"
)

func (s *Scheduler) retier(ctx context.Context) (bool, error) {
	s.Metrics.TierChanges.WithLabelValues(string(graph.Push))
	s.Metrics.TierChanges.WithLabelValues(string(graph.Pull))
	moves, err := s.Graph.Retier(ctx)
	for _, tier := range moves {
		s.Metrics.TierChanges.WithLabelValues(string(tier)).Inc()
	}
	return len(moves) > 0, err
}

func (s *Scheduler) lapse(ctx context.Context) (bool, error) {
	lapsed, err := s.Graph.Lapse(ctx)
	if err != nil || len(lapsed) == 0 {
		return false, err
	}
	s.Metrics.Lapses.Add(float64(len(lapsed)))
	return true, s.Timelines.Drop(ctx, lapsed...)
}

// makeRoom drops timelines before Redis fills. A full Redis would refuse rebuilds or, if it also
// holds the queues, refuse or evict jobs.
func (s *Scheduler) makeRoom(ctx context.Context) (bool, error) {
	const full, roomy = 0.95, 0.9
	memory, err := s.Timelines.Memory(ctx)
	if err != nil {
		return false, err
	}
	s.Metrics.RedisUsed.Set(float64(memory.Used))
	s.Metrics.RedisFill.Set(memory.Fill)
	if memory.Fill < full {
		return false, nil
	}
	dropped, err := s.Timelines.Shed(ctx, func(m store.Memory) bool { return m.Fill < roomy })
	s.Log.Warn("Redis is nearly full; dropped timelines", zap.Int("timelines", dropped))
	return false, err
}

func (s *Scheduler) cleanUp(ctx context.Context) (bool, error) {
	_, err := s.DB.Exec(ctx, `
		WITH tiers AS (DELETE FROM tier_overrides WHERE until < now()) DELETE FROM rate_overrides WHERE until < now()`)
	if err != nil {
		return false, fmt.Errorf("remove expired overrides: %w", err)
	}
	// These tables turn over many times between two visits of autovacuum.
	littered, err := pg.Column[string](ctx, s.DB, `
		SELECT t::text FROM unnest('{outbox,chunks}'::regclass[]) t
		WHERE pg_stat_get_dead_tuples(t) > 2000 + pg_stat_get_live_tuples(t) / 5`)
	if err != nil {
		return false, fmt.Errorf("count dead rows: %w", err)
	}
	for _, table := range littered {
		if _, err := s.DB.Exec(ctx, "VACUUM (SKIP_LOCKED, TRUNCATE false) "+table); err != nil {
			return false, fmt.Errorf("vacuum %s: %w", table, err)
		}
	}
	pruned, err := s.Posts.PruneChanges(ctx)
	return pruned > 0, err
}

// measure reads the backlog from Postgres, so that its gauges keep rising with every worker down.
func (s *Scheduler) measure(ctx context.Context) (bool, error) {
	backlogs, err := fanout.Backlogs(ctx, s.DB)
	if err != nil {
		return false, err
	}
	for _, b := range backlogs {
		queue := string(b.Queue)
		s.Metrics.PendingPosts.WithLabelValues(queue).Set(float64(b.PendingPosts))
		s.Metrics.OldestPending.WithLabelValues(queue).Set(float64(b.OldestPendingMS) / 1000)
		s.Metrics.OpenChunks.WithLabelValues(queue).Set(float64(b.OpenChunks))
		s.Metrics.FailingChunks.WithLabelValues(queue).Set(float64(b.FailingChunks))
	}
	erasures, err := s.Eraser.Pending(ctx)
	if err == nil {
		s.Metrics.PendingErasures.Set(float64(erasures))
	}
	return false, err
}
