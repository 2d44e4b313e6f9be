// Package recipe holds the well-known feed designs that the benchmark times
// Fanline against. Each is tuned for speed alone: there are no deletes, no
// backfill, no authentication and no recovery. No shipped binary imports it.
package recipe

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/hibiken/asynq"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"
)

// Kind names a recipe.
type Kind string

const (
	// Zset is the textbook: a sorted set per reader, active followers found by a
	// join on their last visit, and posts cached in Redis.
	Zset Kind = "zset"
	// List keeps a list per reader, trimmed on one push in ten, finds active
	// followers by a flag on the edge, and reads posts from Postgres.
	List Kind = "list"
	// Pull writes one row per post and merges every page in Postgres.
	Pull Kind = "pull"
)

// ChunkSize is the number of followers that one job delivers to.
const ChunkSize = 1000

// FirstID is the id of the oldest post. Ids from here take 8 bytes, as
// time-ordered ids do, and are still exact as sorted-set scores.
const FirstID = 1 << 52

// Config is what every process of one recipe shares.
type Config struct {
	Kind        Kind
	PostgresURL string
	RedisURL    string
	Cap         int // entries that a timeline keeps
	LargeAbove  int // more followers than this: the large queue
}

// Post is a post as the API returns it.
type Post struct {
	ID        int64     `json:"id,string"`
	Author    int32     `json:"author,string"`
	Body      string    `json:"body"`
	CreatedAt time.Time `json:"created_at"`
}

// Recipe is one process's connection to a recipe's servers.
type Recipe struct {
	cfg   Config
	db    *pgxpool.Pool
	redis *redis.Client
	queue *asynq.Client
}

// Open prepares the connection pools.
func Open(ctx context.Context, cfg Config) (*Recipe, error) {
	pg, pgErr := pgxpool.ParseConfig(cfg.PostgresURL)
	options, redisErr := redis.ParseURL(cfg.RedisURL)
	if err := errors.Join(pgErr, redisErr); err != nil {
		return nil, err
	}
	// Every hot query is a nested loop over indexes, planned once. Left alone,
	// the planner hashes the whole users table to deliver one small post.
	maps.Copy(pg.ConnConfig.RuntimeParams, map[string]string{
		"plan_cache_mode":                 "force_generic_plan",
		"enable_seqscan":                  "off",
		"enable_bitmapscan":               "off",
		"enable_hashjoin":                 "off",
		"enable_mergejoin":                "off",
		"enable_memoize":                  "off",
		"max_parallel_workers_per_gather": "0",
		"jit":                             "off",
	})
	pg.MaxConns = 16
	db, err := pgxpool.NewWithConfig(ctx, pg)
	if err != nil {
		return nil, fmt.Errorf("open Postgres: %w", err)
	}
	client := redis.NewClient(options)
	return &Recipe{cfg: cfg, db: db, redis: client, queue: asynq.NewClientFromRedisClient(client)}, nil
}

// Close releases the pools.
func (r *Recipe) Close() {
	r.db.Close()
	_ = r.redis.Close()
}

// TimelineKey names a reader's timeline in Redis.
func TimelineKey(reader int32) string { return "t:" + strconv.Itoa(int(reader)) }

func postKey(id int64) string { return "p:" + strconv.FormatInt(id, 10) }
