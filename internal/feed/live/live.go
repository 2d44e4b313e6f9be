// Package live follows a feed as it grows: updates, unread counts, markers and streams.
// Each asks a feed.Reading what has arrived since a sync point.
package live

import (
	"time"

	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/metrics"
	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/platform/share"
	"github.com/fanline/fanline/internal/store/cache"
)

// Options are a Service's settings.
type Options struct {
	MaxStreams   int
	MaxFollowing int
	CatchUps     int           // streams that catch up from Postgres at once
	CheckEvery   time.Duration // between looks at whether the streams' readers have changed
}

// Deps is what a Service reads from. It writes only the markers in DB.
type Deps struct {
	DB      *pg.DB
	Feed    *feed.Service
	Graph   *graph.Graph
	Cache   *cache.Cache
	Metrics *metrics.Set
}

// Service follows feeds.
type Service struct {
	deps Deps
	opts Options
	hub  *hub
	// One event can send every stream to Postgres at once. They take turns, which leaves most of the gate to requests.
	catchUps *share.Pool
}

// New returns a Service, which listens to the cache for new posts.
func New(deps Deps, opts Options) *Service {
	s := &Service{deps: deps, opts: opts, hub: newHub(opts)}
	s.catchUps = share.NewPool(share.Limit{Most: 1, Wait: time.Minute}, share.Limit{Most: int64(opts.CatchUps), Wait: time.Minute})
	deps.Cache.OnPosts = s.hub.publish
	return s
}
