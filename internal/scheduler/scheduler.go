// Package scheduler runs the periodic duties. Each works in bounded batches, keeps nothing in a
// Postgres session, and is safe to run on several replicas at once.
package scheduler

import (
	"context"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/adaptive"
	"github.com/fanline/fanline/internal/config"
	"github.com/fanline/fanline/internal/erasure"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/metrics"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/wake"
)

const batchTimeout = 30 * time.Second

// Scheduler holds what the duties act on.
type Scheduler struct {
	DB        *pgxpool.Pool
	Graph     *graph.Graph
	Posts     *store.Posts
	Timelines *store.Timelines
	Eraser    *erasure.Eraser
	Config    config.Config
	Metrics   *metrics.Set
	Log       *zap.Logger
}

// Duty is one periodic job. Run does one batch and reports whether another may be waiting.
type Duty struct {
	Name string
	Run  func(ctx context.Context) (more bool, err error)
}

// Duties lists every duty.
func (s *Scheduler) Duties() []Duty {
	reviewer := &adaptive.Reviewer{DB: s.DB, Graph: s.Graph, Config: s.Config, Metrics: s.Metrics}
	return []Duty{
		{"tiers", s.retier},
		{"inactivity", s.lapse},
		{"adaptive", reviewer.Review},
		{"erasure", s.Eraser.Purge},
		{"memory", s.makeRoom},
		{"cleanup", s.cleanUp},
		{"backlog", s.measure},
	}
}

// Run repeats every duty, each at its own pace, until ctx ends.
func (s *Scheduler) Run(ctx context.Context) {
	var loops sync.WaitGroup
	for _, duty := range s.Duties() {
		loops.Go(func() { s.repeat(ctx, duty) })
	}
	loops.Wait()
}

func (s *Scheduler) repeat(ctx context.Context, duty Duty) {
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
		if err != nil {
			s.Log.Warn("duty failed", zap.String("duty", duty.Name), zap.Error(err))
		} else if more {
			pause = min(pause, time.Since(start)/2) // leave room for requests
		}
		if !wake.Sleep(ctx, pause, nil) {
			return
		}
	}
}
