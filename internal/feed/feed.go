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
	"golang.org/x/sync/singleflight"

	"github.com/fanline/fanline/internal/auth"
	"github.com/fanline/fanline/internal/config"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/metrics"
	"github.com/fanline/fanline/internal/share"
	"github.com/fanline/fanline/internal/store"
)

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

	slots          *share.Pool
	warming        singleflight.Group
	touchFailed    atomic.Pointer[time.Time]
	hub            *hub
	countTimelines func(hits, misses int)
}

// New returns a Service with empty caches.
func New(g *graph.Graph, posts *store.Posts, timelines *store.Timelines, cfg config.Config, m *metrics.Set, log *zap.Logger) *Service {
	s := &Service{
		graph: g, posts: posts, mirror: store.NewMirror(posts, m), timelines: timelines, cfg: cfg, metrics: m, log: log,
		slots: newSlots(cfg), hub: newHub(cfg), countTimelines: m.Lookups("timeline"),
	}
	s.mirror.OnPosts = s.hub.publish
	return s
}

// newSlots gives each holder an eighth of the gate. One query can keep a core of Postgres busy.
func newSlots(cfg config.Config) *share.Pool {
	return share.NewPool(
		share.Limit{
			Most: int64(max(cfg.PostgresReads/8, 1)), Wait: 2 * time.Second,
			Refusal: "too many of this user's reads are waiting for Postgres; send fewer at once",
		},
		share.Limit{
			Most: int64(cfg.PostgresReads), Wait: time.Second,
			Refusal: "too many feeds are being read from Postgres; try again shortly",
		})
}

// gate bounds the feed queries in Postgres, so that losing Redis cannot take Postgres down too,
// and one user's queries cannot keep out the others'. A query must not pass the gate again.
func (s *Service) gate(ctx context.Context, query func() error) error {
	slot, err := s.slots.Take(ctx, share.HolderOf(ctx), 1)
	if err != nil {
		return err
	}
	defer slot.Release()
	return query()
}

// lookUp is how everything done for a user begins. It vouches for them, and refuses a token that
// was signed for an earlier holder of their id.
func (s *Service) lookUp(ctx context.Context, name string) (store.Voucher, error) {
	v, err := s.mirror.Vouch(ctx, name)
	if err != nil {
		return v, err
	}
	return v, auth.CheckErasure(ctx, name, v.Reader.Erased)
}
