package app

import (
	"context"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"

	"github.com/fanline/fanline/internal/platform/redisconn"
	"github.com/fanline/fanline/internal/platform/wake"
)

// redisLease is the lease of one of the two Redis databases, and the setting that names it.
type redisLease struct {
	*redisconn.Lease
	setting string
}

// checkRedis refuses a Redis that is too old. It writes nothing, so that a command given the wrong
// one disturbs nothing: on another installation's, it carries on as if Redis were down.
func (s *System) checkRedis(ctx context.Context) error {
	s.leases = []redisLease{
		{s.Timelines.Lease(), "FANLINE_REDIS_URL"},
		{s.Queues.Lease(), "FANLINE_QUEUE_REDIS_URL"},
	}
	if s.Config.QueueRedisURL == "" {
		s.leases[1].setting = s.leases[0].setting
	}
	name, err := s.DB.Installation(ctx)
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
	if name, err := s.DB.Installation(ctx); err == nil {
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
