package store

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/redisconn"
	"github.com/fanline/fanline/internal/wake"
)

// A Redis restarted from a snapshot, or a promoted replica, has timelines that look whole and are
// not. So each process works out an identity for the primaries it talks to, and Postgres records
// the one that the current epoch belongs to. Timelines are read, and chunks closed, only while
// the two agree.
type watch struct {
	last   atomic.Pointer[observation]
	doubts wake.Signal
}

var (
	errUnconfirmed = errors.New("the server has failed or changed since it was last identified")
	errNoIDs       = errors.New("the server's INFO has no run_id or no master_replid, so a restart or a failover " +
		"that lost posts could not be noticed; keep the timelines on a Redis that reports both")
)

// observation is what Observe found.
type observation struct {
	err          error // why Redis is not trusted; if set, the rest is empty
	primaries    redisconn.Primaries
	incarnations map[uint64]bool
	identity     int64
}

// Identity names the Redis primaries that this process is talking to, or is 0 if it is not sure.
func (t *Timelines) Identity() int64 { return t.observed().identity }

// Distrust says why Identity is 0, and is nil when it is not.
func (t *Timelines) Distrust() error { return t.observed().err }

var unconfirmed = &observation{err: errUnconfirmed}

func (t *Timelines) observed() *observation {
	last := t.watch.last.Load()
	if last == nil || last.err == nil && !last.primaries.Usable() {
		return unconfirmed
	}
	return last
}

// doubt withdraws trust until the next Observe, and keeps any better reason that is already known.
func (t *Timelines) doubt() {
	if t.Identity() != 0 {
		t.watch.last.Store(unconfirmed)
	}
	t.watch.doubts.Send()
}

// onConnect catches a restart or a failover before the first command reaches the new server.
func (t *Timelines) onConnect(server redisconn.Server) {
	if server.Replica && server.Clustered { // it is asked only where the slots are
		return
	}
	if known := t.observed(); known.err == nil && !known.incarnations[incarnation(server)] {
		t.doubt()
	}
}

// incarnation changes whenever a primary may have lost writes.
func incarnation(server redisconn.Server) uint64 {
	return xxhash.Sum64String(server.RunID + server.ReplicationID)
}

// Observe identifies the primaries, and changes nothing in Postgres.
func (t *Timelines) Observe(ctx context.Context) error {
	found := t.identify(ctx)
	t.watch.last.Store(found)
	if found.err != nil {
		t.metrics.RedisUp.Set(0)
		return fmt.Errorf("identify Redis: %w", found.err)
	}
	t.metrics.RedisUp.Set(1)
	return nil
}

func (t *Timelines) identify(ctx context.Context) *observation {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	primaries, err := t.redis.Primaries(ctx)
	if err != nil {
		return &observation{err: err}
	}
	found := &observation{primaries: primaries, incarnations: map[uint64]bool{}}
	for _, server := range primaries.Servers {
		if server.RunID == "" || server.ReplicationID == "" {
			return &observation{err: errNoIDs}
		}
		found.incarnations[incarnation(server)] = true
		found.identity += int64(incarnation(server)) + int64(primaries.DB)
	}
	return found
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
