// Package feed shows posts: home pages, updates, streams, rankings, single posts and those just published.
//
// Every read starts with a store.Voucher, gathers candidate ids from the caches that it vouches
// for and from Postgres below their floor, and passes them through one set of rules.
package feed

import (
	"context"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"
	"golang.org/x/sync/singleflight"

	"github.com/fanline/fanline/internal/config"
	"github.com/fanline/fanline/internal/fault"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/metrics"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/wake"
)

// gateWait is how long a read queues for Postgres before it is refused.
const gateWait = time.Second

// Service shows posts.
type Service struct {
	// OnRead, if set before first use, hears of each read that merges a timeline.
	OnRead func(reader ids.User)

	graph     *graph.Graph
	posts     *store.Posts
	mirror    *store.Mirror
	timelines *store.Timelines
	cfg       config.Config
	metrics   *metrics.Set
	log       *zap.Logger

	slots          *semaphore.Weighted
	warming        singleflight.Group
	touchFailed    atomic.Pointer[time.Time]
	hub            hub
	countTimelines func(hits, misses int)
}

// New returns a Service with empty caches.
func New(g *graph.Graph, posts *store.Posts, timelines *store.Timelines, cfg config.Config, m *metrics.Set, log *zap.Logger) *Service {
	s := &Service{
		graph: g, posts: posts, mirror: store.NewMirror(posts, m), timelines: timelines, cfg: cfg, metrics: m, log: log,
		slots: semaphore.NewWeighted(int64(cfg.PostgresReads)), countTimelines: m.Lookups("timeline"),
	}
	s.hub.first = wake.New()
	s.mirror.OnPosts = s.hub.publish
	return s
}

// gate bounds the feed queries in Postgres, so that losing Redis cannot take Postgres down too.
func (s *Service) gate(ctx context.Context, query func() error) error {
	if !s.slots.TryAcquire(1) {
		wait, cancel := context.WithTimeout(ctx, gateWait)
		defer cancel()
		if s.slots.Acquire(wait, 1) != nil {
			return fault.New(fault.Busy, "", "too many feeds are being read from Postgres; try again shortly")
		}
	}
	defer s.slots.Release(1)
	return query()
}
