package timeline

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/cespare/xxhash/v2"
	"go.uber.org/zap"

	"github.com/fanline/fanline/internal/platform/redisconn"
	"github.com/fanline/fanline/internal/platform/wake"
)

// A Redis restarted from a snapshot, or a promoted replica, has timelines that look whole and are
// not. So each process works out an identity for the primaries it talks to, and Postgres records
// the one whose losses have been made good. Timelines are read, and chunks closed, only while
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
func (s *Store) Identity() int64 { return s.observed().identity }

// Distrust says why Identity is 0, and is nil when it is not.
func (s *Store) Distrust() error { return s.observed().err }

var unconfirmed = &observation{err: errUnconfirmed}

func (s *Store) observed() *observation {
	last := s.watch.last.Load()
	if last == nil || last.err == nil && !last.primaries.Usable() {
		return unconfirmed
	}
	return last
}

// doubt withdraws trust until the next Observe, and keeps any better reason that is already known.
func (s *Store) doubt() {
	if s.Identity() != 0 {
		s.watch.last.Store(unconfirmed)
	}
	s.watch.doubts.Send()
}

// onConnect catches a restart or a failover before the first command reaches the new server.
func (s *Store) onConnect(server redisconn.Server) {
	if server.Replica && server.Clustered { // it is asked only where the slots are
		return
	}
	if known := s.observed(); known.err == nil && !known.incarnations[incarnation(server)] {
		s.doubt()
	}
}

// incarnation changes whenever a primary may have lost writes.
func incarnation(server redisconn.Server) uint64 {
	return xxhash.Sum64String(server.RunID + server.ReplicationID)
}

// Observe identifies the primaries, and changes nothing in Postgres.
func (s *Store) Observe(ctx context.Context) error {
	found := s.identify(ctx)
	s.watch.last.Store(found)
	if found.err != nil {
		s.metrics.RedisUp.Set(0)
		return fmt.Errorf("identify Redis: %w", found.err)
	}
	s.metrics.RedisUp.Set(1)
	return nil
}

func (s *Store) identify(ctx context.Context) *observation {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	primaries, err := s.redis.Primaries(ctx)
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

// Watch runs check, which must call Observe, every second, and sooner when in doubt, until ctx ends.
func (s *Store) Watch(ctx context.Context, check func(context.Context) error, log *zap.Logger) {
	const rest = 100 * time.Millisecond
	for failing := false; ctx.Err() == nil; {
		wake.Sleep(ctx, time.Second-rest, s.watch.doubts)
		err := check(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			log.Warn("cannot trust Redis; reads use Postgres and deliveries wait", zap.Error(err))
		} else if err == nil && failing {
			log.Info("Redis is in use again")
		}
		failing = err != nil
		wake.Sleep(ctx, rest, nil)
		if s.Identity() == 0 {
			s.doubt()
		}
	}
}
