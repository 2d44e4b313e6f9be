package app

import (
	"context"
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/platform/metrics"
	"github.com/fanline/fanline/internal/platform/wake"
)

const (
	batchTimeout = 30 * time.Second
	backlogDuty  = "backlog"
)

// Duty is one of the scheduler's periodic jobs. Run does one bounded batch and reports whether
// another may be waiting. It keeps nothing in a Postgres session, and several replicas may run it at once.
type Duty struct {
	Name string
	Run  func(ctx context.Context) (more bool, err error)
}

// Duties lists every duty.
func (s *System) Duties() []Duty {
	return []Duty{
		{"tiers", s.Policy.Retier},
		{"inactivity", s.Ops.Lapse},
		{"adaptive", s.Policy.Review},
		{"erasure", s.Ops.Purge},
		{"memory", func(ctx context.Context) (bool, error) { return false, s.Ops.MakeRoom(ctx) }},
		{"cleanup", s.cleanUp},
		{backlogDuty, func(ctx context.Context) (bool, error) { return false, s.Ops.Measure(ctx) }},
	}
}

func (s *System) cleanUp(ctx context.Context) (bool, error) {
	pruned, err := s.Posts.PruneChanges(ctx)
	return pruned > 0, errors.Join(err, s.Policy.ExpireOverrides(ctx), s.Fanout.Vacuum(ctx))
}

// Repeat runs a duty, at its own pace, until ctx ends.
func (s *System) Repeat(ctx context.Context, duty Duty) {
	s.Metrics.Passes.WithLabelValues(duty.Name, "error")
	for {
		start := time.Now()
		batchCtx, cancel := context.WithTimeout(ctx, batchTimeout)
		more, err := duty.Run(batchCtx)
		cancel()
		if ctx.Err() != nil {
			return
		}
		s.Metrics.Passes.WithLabelValues(duty.Name, metrics.Result(err)).Inc()
		pause := s.Config.SchedulerInterval
		switch {
		case err != nil:
			s.Log.Warn("duty failed", zap.String("duty", duty.Name), zap.Error(err))
		case more:
			pause = min(pause, time.Since(start)/2) // leave room for requests
		case duty.Name == backlogDuty: // counting a long backlog is dear, and only feeds gauges
			pause = max(pause, min(20*time.Since(start), batchTimeout))
		}
		if !wake.Sleep(ctx, pause, nil) {
			return
		}
	}
}
