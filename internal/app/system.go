// Package app wires the parts together, and runs them as the api, worker and scheduler.
package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/fanout"
	"github.com/fanline/fanline/internal/fanout/policy"
	"github.com/fanline/fanline/internal/fanout/queue"
	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/feed/live"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/ops"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/platform/metrics"
	"github.com/fanline/fanline/internal/platform/pg"
	"github.com/fanline/fanline/internal/platform/redisconn"
	"github.com/fanline/fanline/internal/publish"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/store/cache"
	"github.com/fanline/fanline/internal/store/timeline"
	"github.com/fanline/fanline/internal/transfer"
)

// version is set by the linker in release builds.
var version string

// Version names this build.
func Version() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		return info.Main.Version
	}
	return version
}

// System is one process's connections and the parts built on them. Opening it starts no loops.
type System struct {
	Config  config.Config
	Log     *zap.Logger
	Metrics *metrics.Set

	DB         *pg.DB
	Standbys   *pg.Standbys
	QueueRedis *redisconn.Client

	Graph     *graph.Graph
	Posts     *store.Posts
	Timelines *timeline.Store
	Cache     *cache.Cache
	Queues    *queue.Queues
	Policy    *policy.Policy
	Meter     *policy.Meter // nil unless delivery is adaptive
	Fanout    *fanout.Fanout
	Feed      *feed.Service
	Live      *live.Service
	Publish   *publish.Service
	Ops       *ops.Ops

	leases []redisLease
}

// Open checks the settings and the schema, and connects. Redis and the standbys need not be up.
func Open(ctx context.Context, cfg config.Config, log *zap.Logger) (_ *System, err error) {
	if err = cfg.Validate(); cfg.RedisURL == "" {
		err = errors.Join(err, errors.New("FANLINE_REDIS_URL is required, such as redis://host:6379/0"))
	}
	if err != nil {
		return nil, err
	}
	s := &System{Config: cfg, Log: log, Metrics: metrics.New()}
	if s.DB, err = pg.Open(ctx, cfg.PostgresURL, cfg.PostgresSchema); err != nil {
		return nil, err
	}
	if err := s.connect(ctx); err != nil {
		s.Close()
		return nil, err
	}
	s.wire()
	return s, nil
}

// connect opens the parts that stand directly on a server.
func (s *System) connect(ctx context.Context) (err error) {
	if err := s.DB.CheckSchema(ctx); err != nil {
		return err
	}
	if s.Standbys, err = pg.NewStandbys(s.DB, s.Config.PostgresReplicaURLs, s.Metrics); err != nil {
		return err
	}
	s.Graph, s.Posts = graph.New(s.DB, graphOptions(s.Config)), store.NewPosts(s.DB)
	if s.Timelines, err = timeline.Open(timelineOptions(s.Config), s.Metrics); err != nil {
		return fmt.Errorf("FANLINE_REDIS_URL: %w", err)
	}
	if s.QueueRedis, err = redisconn.Open(cmp.Or(s.Config.QueueRedisURL, s.Config.RedisURL), nil); err != nil {
		return fmt.Errorf("FANLINE_QUEUE_REDIS_URL: %w", err)
	}
	s.Queues = queue.New(s.QueueRedis)
	return s.checkRedis(ctx)
}

// wire builds the rest, each part on those before it.
func (s *System) wire() {
	db, cfg := s.DB, s.Config
	s.Cache = cache.New(db, s.Standbys, s.Posts, cacheOptions(cfg), s.Metrics)
	s.Policy = policy.New(db, s.Graph, policyOptions(cfg), s.Metrics)
	if cfg.Adaptive {
		s.Meter = policy.NewMeter(db)
	}
	s.Fanout = fanout.New(fanout.Deps{
		DB: db, Graph: s.Graph, Timelines: s.Timelines, Queues: s.Queues, Metrics: s.Metrics, Log: s.Log,
	}, fanoutOptions(cfg))
	s.Feed = feed.New(feed.Deps{
		Graph: s.Graph, Posts: s.Posts, Cache: s.Cache, Timelines: s.Timelines, Metrics: s.Metrics, Log: s.Log,
		OnRead: func(reader ids.User) { s.Meter.Count(reader, 1, 0) },
	}, feedOptions(cfg))
	s.Live = live.New(live.Deps{DB: db, Feed: s.Feed, Graph: s.Graph, Cache: s.Cache, Metrics: s.Metrics}, liveOptions(cfg))
	s.Publish = publish.New(publish.Deps{
		DB: db, Posts: s.Posts, Graph: s.Graph, Cache: s.Cache, Feed: s.Feed, Fanout: s.Fanout, Meter: s.Meter, Metrics: s.Metrics,
	})
	s.Ops = &ops.Ops{
		DB: db, Standbys: s.Standbys, Graph: s.Graph, Posts: s.Posts, Timelines: s.Timelines, Feed: s.Feed, Live: s.Live, Fanout: s.Fanout,
		Policy: s.Policy, Queues: s.Queues, Metrics: s.Metrics, Log: s.Log, AuthorRate: cfg.AuthorRate, Version: Version(),
	}
}

// Close releases the connections.
func (s *System) Close() {
	if s.Feed != nil {
		s.Feed.Close()
		s.Cache.Close()
	}
	if s.QueueRedis != nil {
		_ = s.QueueRedis.Close()
	}
	if s.Timelines != nil {
		_ = s.Timelines.Close()
	}
	if s.Standbys != nil {
		s.Standbys.Close()
	}
	s.DB.Close()
}

// NewImporter returns an importer of files, which needs only Postgres.
func NewImporter(db *pg.DB, cfg config.Config) *transfer.Importer {
	return &transfer.Importer{DB: db, Graph: graph.New(db, graphOptions(cfg)), Store: store.NewPosts(db)}
}
