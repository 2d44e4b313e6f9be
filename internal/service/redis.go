package service

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fanline/fanline/internal/fanout"
	"github.com/fanline/fanline/internal/redisconn"
	"github.com/fanline/fanline/internal/wake"
)

// redisLease is the lease of one of the two Redis databases, and the setting that names it.
type redisLease struct {
	*redisconn.Lease
	setting string
}

// installation names the live database that this process works on. A copy holds the same rows as
// its original, and a copy of the server's files even the same oids, so only the server's start
// tells every kind apart. That also changes at a restart or a failover, but then it changes for all
// of the installation's processes, and the leases follow.
func (s *System) installation(ctx context.Context) (name string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	err = s.DB.QueryRow(ctx, `
		SELECT concat_ws('/', extract(epoch FROM pg_postmaster_start_time()), oid, 'cache_state'::regclass::oid)
		FROM pg_database WHERE datname = current_database() AND NOT pg_is_in_recovery()`).Scan(&name)
	return name, err
}

// checkRedis refuses a Redis that is too old. It writes nothing, so that a command given the wrong
// one disturbs nothing: on another installation's, it carries on as if Redis were down.
func (s *System) checkRedis(ctx context.Context) error {
	s.leases = []redisLease{
		{s.Timelines.Lease(), "FANLINE_REDIS_URL"},
		{redisconn.NewLease(s.QueueRedis, fanout.LeaseKey), "FANLINE_QUEUE_REDIS_URL"},
	}
	if s.Config.QueueRedisURL == "" {
		s.leases[1].setting = s.leases[0].setting
	}
	name, err := s.installation(ctx)
	if err != nil {
		return fmt.Errorf("identify the database: %w", err)
	}
	err = s.eachLease(ctx, func(ctx context.Context, lease redisLease) error {
		if tooOld, ok := errors.AsType[redisconn.VersionError](lease.Check(ctx, name)); ok {
			return tooOld
		}
		return nil
	})
	_ = s.Timelines.Observe(ctx) // Distrust says whether it worked
	return err
}

// renew fails only if the process must end. Other trouble is reported by whatever needs Redis.
func (s *System) renew(ctx context.Context, lease redisLease) error {
	if name, err := s.installation(ctx); err == nil {
		if err := lease.Renew(ctx, name); lease.Refuses(err) {
			return err
		}
	}
	return nil
}

func (s *System) keepRenewing(ctx context.Context, lease redisLease) error {
	for wake.Sleep(ctx, redisconn.RenewEvery, nil) {
		if err := s.renew(ctx, lease); err != nil {
			return err
		}
	}
	return nil
}

// eachLease runs fn on both leases at once, so that one Redis never waits for the other.
func (s *System) eachLease(ctx context.Context, fn func(context.Context, redisLease) error) error {
	group, ctx := errgroup.WithContext(ctx)
	for _, lease := range s.leases {
		group.Go(func() error {
			if err := fn(ctx, lease); err != nil {
				return fmt.Errorf("%s: %w", lease.setting, err)
			}
			return nil
		})
	}
	return group.Wait()
}
