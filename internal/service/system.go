// Package service wires the parts together and runs them as the api, worker and scheduler.
package service

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"

	"github.com/jackc/pgx/v5/pgxpool"
	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/adaptive"
	"github.com/fanline/fanline/internal/config"
	"github.com/fanline/fanline/internal/erasure"
	"github.com/fanline/fanline/internal/fanout"
	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/httpapi"
	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/metrics"
	"github.com/fanline/fanline/internal/pg"
	"github.com/fanline/fanline/internal/redisconn"
	"github.com/fanline/fanline/internal/scheduler"
	"github.com/fanline/fanline/internal/store"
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

	Postgres   *pg.DB
	DB         *pgxpool.Pool // Postgres's pool
	QueueRedis *redisconn.Client
	Graph      *graph.Graph
	Posts      *store.Posts
	Timelines  *store.Timelines
	Feed       *feed.Service
	Eraser     *erasure.Eraser
	Meter      *adaptive.Meter // nil unless delivery is adaptive

	Dispatchers map[fanout.Queue]*fanout.Dispatcher

	leases []redisLease
}

// Open checks the settings and the schema, and connects. Redis need not be up.
func Open(ctx context.Context, cfg config.Config, log *zap.Logger) (_ *System, err error) {
	if err = cfg.Validate(); cfg.RedisURL == "" {
		err = errors.Join(err, errors.New("FANLINE_REDIS_URL is required, such as redis://host:6379/0"))
	}
	if err != nil {
		return nil, err
	}
	s := &System{Config: cfg, Log: log, Metrics: metrics.New(), Dispatchers: map[fanout.Queue]*fanout.Dispatcher{}}
	if s.Postgres, err = pg.Open(ctx, cfg.PostgresURL, cfg.PostgresSchema); err != nil {
		return nil, err
	}
	s.DB = s.Postgres.Pool
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	if err = s.Postgres.CheckSchema(ctx); err != nil {
		return nil, err
	}
	if s.Timelines, err = store.OpenTimelines(s.DB, cfg, s.Metrics); err != nil {
		return nil, err
	}
	if s.QueueRedis, err = redisconn.Open(cmp.Or(cfg.QueueRedisURL, cfg.RedisURL), nil); err != nil {
		return nil, fmt.Errorf("FANLINE_QUEUE_REDIS_URL: %w", err)
	}
	if err = s.checkRedis(ctx); err != nil {
		return nil, err
	}
	s.Graph, s.Posts = graph.New(s.DB, cfg), store.NewPosts(s.DB, cfg)
	s.Feed = feed.New(s.Graph, s.Posts, s.Timelines, cfg, s.Metrics, log)
	if cfg.Adaptive {
		s.Meter = adaptive.NewMeter(s.DB)
		s.Feed.OnRead = func(reader ids.User) { s.Meter.Count(reader, 1, 0) }
	}
	s.Eraser = &erasure.Eraser{DB: s.DB, Graph: s.Graph, Posts: s.Posts, Timelines: s.Timelines}
	for _, queue := range fanout.Queues {
		s.Dispatchers[queue] = fanout.NewDispatcher(queue, s.DB, s.Graph, s.QueueRedis, cfg, s.Metrics, log)
	}
	return s, nil
}

// Close releases the connections.
func (s *System) Close() {
	if s.QueueRedis != nil {
		_ = s.QueueRedis.Close()
	}
	if s.Timelines != nil {
		_ = s.Timelines.Close()
	}
	s.DB.Close()
}

// API returns what the HTTP routes act on.
func (s *System) API() httpapi.Deps {
	return httpapi.Deps{
		DB: s.DB, Graph: s.Graph, Posts: s.Posts, Timelines: s.Timelines, Feed: s.Feed, Eraser: s.Eraser,
		Config: s.Config, Metrics: s.Metrics, Log: s.Log, Version: Version(),
		Published: func(post store.Receipt) {
			s.Dispatchers[fanout.QueueFor(post.Large)].Wake()
			s.Meter.Count(post.Author, 0, 1)
		},
	}
}

// Scheduler returns the periodic duties.
func (s *System) Scheduler() *scheduler.Scheduler {
	return &scheduler.Scheduler{
		DB: s.DB, Graph: s.Graph, Posts: s.Posts, Timelines: s.Timelines, Eraser: s.Eraser,
		Config: s.Config, Metrics: s.Metrics, Log: s.Log,
	}
}

// Deliverer returns what runs a queue's jobs.
func (s *System) Deliverer(queue fanout.Queue) *fanout.Deliverer {
	return fanout.NewDeliverer(queue, s.DB, s.Graph, s.Timelines, s.Metrics)
}
