package store

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/redis/go-redis/v9"

	"github.com/fanline/fanline/internal/batch"
	"github.com/fanline/fanline/internal/config"
	"github.com/fanline/fanline/internal/ids"
	"github.com/fanline/fanline/internal/metrics"
	"github.com/fanline/fanline/internal/redisconn"
	"github.com/fanline/fanline/internal/wake"
)

// Timelines keeps readers' timelines in Redis, where any of them may vanish at any time.
type Timelines struct {
	redis   *redisconn.Client
	scripts redis.Scripter
	db      *pgxpool.Pool
	cfg     config.Config
	metrics *metrics.Set
	gets    batch.Batcher[ids.User, stored]
	watch   watch
}

// OpenTimelines makes the Redis client. Nothing in it is trusted until Observe has run.
func OpenTimelines(db *pgxpool.Pool, cfg config.Config, m *metrics.Set) (t *Timelines, err error) {
	t = &Timelines{db: db, cfg: cfg, metrics: m}
	t.watch.doubts = wake.New()
	t.gets = batch.Batcher[ids.User, stored]{Run: t.get, Timeout: time.Second, Max: 64}
	if t.redis, err = redisconn.Open(cfg.RedisURL, t.onConnect); err != nil {
		return nil, fmt.Errorf("FANLINE_REDIS_URL: %w", err)
	}
	t.scripts = redisconn.Share(t.redis)
	return t, nil
}

// Lease returns a new handle on the lease of the timelines' Redis.
func (t *Timelines) Lease() *redisconn.Lease { return redisconn.NewLease(t.redis, leaseKey) }

// Close releases the Redis connections.
func (t *Timelines) Close() error { return t.redis.Close() }

// stored is a timeline as Redis returns it. A missing or foreign key is empty, which decodes as cold.
type stored struct{ view, log []byte }

// Get returns a reader's timeline, or nil if they have none. The caller checks its Stamp.
func (t *Timelines) Get(ctx context.Context, reader ids.User) (*Timeline, error) {
	found, err := t.gets.Do(ctx, reader)
	if err != nil {
		return nil, fmt.Errorf("read timeline: %w", err)
	}
	return decodeTimeline(found.view, found.log), nil
}

func (t *Timelines) get(ctx context.Context, readers []ids.User) ([]stored, error) {
	replies := make([]*redis.StringCmd, 0, 2*len(readers))
	pipe := t.redis.Pipeline()
	for _, reader := range readers {
		replies = append(replies, pipe.Get(ctx, viewKey(reader)), pipe.Get(ctx, logKey(reader)))
	}
	_, _ = pipe.Exec(ctx) // its one error could be a miss that masks a failure
	found := make([]stored, len(readers))
	for i, reply := range replies {
		value, err := reply.Bytes()
		switch {
		case err != nil && !errors.Is(err, redis.Nil) && !redis.HasErrorPrefix(err, "WRONGTYPE"):
			t.doubt()
			return nil, err
		case i%2 == 0:
			found[i/2].view = value
		default:
			found[i/2].log = value
		}
	}
	return found, nil
}

// Drop makes the readers' timelines cold and frees their memory.
func (t *Timelines) Drop(ctx context.Context, readers ...ids.User) error {
	pipe := t.redis.Pipeline()
	for _, reader := range readers {
		pipe.Del(ctx, logKey(reader), viewKey(reader))
	}
	if _, err := pipe.Exec(ctx); err != nil {
		return fmt.Errorf("drop timelines: %w", err)
	}
	return nil
}
