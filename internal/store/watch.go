package store

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/redisconn"
	"github.com/fanline/fanline/internal/wake"
)

// A Redis restarted from a snapshot, or a promoted replica, has timelines that look whole and are
// not. So each process works out an identity for the primaries it talks to, and Postgres records
// the one that the current epoch belongs to. Timelines are read, and chunks closed, only while
// the two agree.
type watch struct {
	known  atomic.Pointer[primaries] // nil while Redis is in doubt
	doubts wake.Signal
}

// A process that took a Cluster for one server would dispute the identity with the others for ever.
var errLateCluster = errors.New("it is a Cluster that was unreachable when this process started; " +
	"restart the process, and add ?addr=host:port to FANLINE_REDIS_URL so that this cannot recur")

type primaries struct {
	each     map[uint64]bool
	identity int64
}

// Identity names the Redis primaries that this process is talking to, or is 0 if it is not sure.
func (t *Timelines) Identity() int64 {
	if known := t.watch.known.Load(); known != nil {
		return known.identity
	}
	return 0
}

func (t *Timelines) doubt() {
	t.watch.known.Store(nil)
	t.watch.doubts.Send()
}

// onConnect catches a restart or a failover before the first command reaches the new server.
func (t *Timelines) onConnect(ctx context.Context, conn *redis.Conn) error {
	if known := t.watch.known.Load(); known != nil {
		if id, err := incarnation(conn.InfoMap(ctx, "server", "replication")); err == nil && !known.each[id] {
			t.doubt()
		}
	}
	return nil
}

// incarnation changes whenever a primary may have lost writes.
func incarnation(info *redis.InfoCmd) (uint64, error) {
	if err := info.Err(); err != nil {
		return 0, err
	}
	if info.Item("Replication", "role") != "master" {
		return 0, errors.New("the server is not a primary")
	}
	return xxhash.Sum64String(info.Item("Server", "run_id") + info.Item("Replication", "master_replid")), nil
}

// Observe identifies the primaries, and changes nothing in Postgres.
func (t *Timelines) Observe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	var mu sync.Mutex
	found := &primaries{each: map[uint64]bool{}}
	err := redisconn.EachPrimary(ctx, t.redis, func(ctx context.Context, node *redis.Client) error {
		info := node.InfoMap(ctx, "server", "replication", "cluster")
		id, err := incarnation(info)
		if node == t.redis && info.Item("Cluster", "cluster_enabled") == "1" {
			return errLateCluster
		}
		mu.Lock()
		defer mu.Unlock()
		found.each[id] = true
		found.identity += int64(id) + int64(node.Options().DB)
		return err
	})
	if err != nil {
		t.watch.known.Store(nil)
		t.metrics.RedisUp.Set(0)
		return fmt.Errorf("reach Redis: %w", err)
	}
	t.watch.known.Store(found)
	t.metrics.RedisUp.Set(1)
	return nil
}

// Claim is Observe, and starts a new epoch if the primaries are not those of the current one.
func (t *Timelines) Claim(ctx context.Context) error {
	if err := t.Observe(ctx); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	tag, err := t.db.Exec(ctx, NewEpoch+", redis = $1 WHERE redis <> $1 AND $1 <> 0", t.Identity())
	if err != nil {
		return fmt.Errorf("record the Redis identity: %w", err)
	}
	t.metrics.CacheResets.Add(float64(tag.RowsAffected()))
	return nil
}

// Watch runs check, which is Observe or Claim, every second, and sooner when in doubt, until ctx ends.
func (t *Timelines) Watch(ctx context.Context, check func(context.Context) error, log *zap.Logger) {
	const rest = 100 * time.Millisecond
	for failing := false; ctx.Err() == nil; {
		wake.Sleep(ctx, time.Second-rest, t.watch.doubts)
		err := check(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			log.Warn("cannot vouch for Redis; reads use Postgres and deliveries wait", zap.Error(err))
		} else if err == nil && failing {
			log.Info("Redis is in use again")
		}
		failing = err != nil
		wake.Sleep(ctx, rest, nil)
		if t.Identity() == 0 {
			t.doubt()
		}
	}
}
