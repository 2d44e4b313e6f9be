package console

import (
	"context"

	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/fanline/fanline/internal/fanout"
	"github.com/fanline/fanline/internal/httpapi"
)

// mostAuthors bounds the authors in a Status.
const mostAuthors = 50

// Status is the API's status, and what else an operator looks at first.
type Status struct {
	httpapi.Status
	fanout.Fleet
	RedisUsedBytes  int64           `json:"redis_used_bytes"`
	RedisFill       float64         `json:"redis_fill"`     // the share of maxmemory on the fullest primary; 0 without a limit
	QueueRedisUp    bool            `json:"queue_redis_up"` // it answers, and takes writes
	QueueRedisFull  bool            `json:"queue_redis_full"`
	QueueRedisError string          `json:"queue_redis_error,omitzero"`
	Authors         []fanout.Author `json:"authors"`
}

// Status needs only Postgres. Trouble with either Redis is part of the answer.
func (d Deps) Status(ctx context.Context) (s Status, err error) {
	var parts errgroup.Group
	var redisErr, queueErr error
	parts.Go(func() (err error) {
		if s.Status, err = d.Deps.Status(ctx); err == nil {
			s.Authors, err = fanout.NotableAuthors(ctx, d.DB, d.Config.AuthorRate, mostAuthors)
		}
		return err
	})
	parts.Go(func() error {
		memory, err := d.Timelines.Memory(ctx)
		s.RedisUsedBytes, s.RedisFill, redisErr = memory.Used, memory.Fill, err
		return nil
	})
	s.Fleet, queueErr = fanout.SeeFleet(ctx, d.QueueRedis)
	err = parts.Wait()
	if s.RedisUp && redisErr != nil {
		s.RedisUp, s.RedisError = false, redisErr.Error()
	}
	if s.QueueRedisUp = queueErr == nil; queueErr != nil {
		s.QueueRedisFull, s.QueueRedisError = redis.IsOOMError(queueErr), queueErr.Error()
	}
	return s, err
}
