package queue

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/fanline/fanline/internal/platform/redisconn"
	"github.com/fanline/fanline/internal/platform/wake"
)

const backoff = 200 * time.Millisecond

// takingClient answers asynq's dequeue by waiting for tasks and taking several at once. Left to
// itself asynq polls, takes one task a round trip, and spins when Redis fails.
type takingClient struct {
	*redisconn.Sharing
	name    Name
	most    int // tasks taken at once
	running context.Context
	// emptied is closed once running has ended and asynq has been handed every task taken.
	emptied      chan struct{}
	closeEmptied func()

	// asynq dequeues from one goroutine.
	taken   []*redis.Cmd
	waiting int // tasks left in the queue at the last look
}

func newTakingClient(running context.Context, rdb redis.UniversalClient, name Name, slots int) *takingClient {
	emptied := make(chan struct{})
	return &takingClient{
		Sharing: redisconn.Share(rdb), name: name, most: min(32, slots/4),
		running: running, emptied: emptied, closeEmptied: sync.OnceFunc(func() { close(emptied) }),
	}
}

func (c *takingClient) EvalSha(ctx context.Context, sha string, keys []string, args ...any) *redis.Cmd {
	if !c.name.isDequeue(keys) {
		return c.Sharing.EvalSha(ctx, sha, keys, args...)
	}
	if len(c.taken) == 0 {
		if err := c.take(ctx, redisconn.Call{SHA: sha, Keys: keys, Args: args}); len(c.taken) == 0 {
			return redis.NewCmdResult(nil, err)
		}
	}
	next := c.taken[0]
	c.taken = c.taken[1:]
	return next
}

// take fills taken, or returns why not.
func (c *takingClient) take(ctx context.Context, dequeue redisconn.Call) (err error) {
	if c.waiting == 0 {
		c.awaitTask(ctx)
	}
	if c.running.Err() != nil {
		c.closeEmptied()
		return redis.Nil
	}
	pipe := c.Pipeline()
	length, paused := pipe.LLen(ctx, c.name.pendingKey()), pipe.Exists(ctx, c.name.pausedKey())
	for _, cmd := range redisconn.Send(ctx, pipe, slices.Repeat([]redisconn.Call{dequeue}, max(1, min(c.waiting, c.most)))) {
		if err = cmd.Err(); err == nil {
			c.taken = append(c.taken, cmd)
		}
	}
	c.waiting = max(0, int(length.Val())-len(c.taken))
	failing := err != nil && !errors.Is(err, redis.Nil) && !redis.HasErrorPrefix(err, "NOSCRIPT")
	if len(c.taken) == 0 && (failing || paused.Val() > 0) {
		wake.Sleep(c.running, backoff, nil)
	}
	return err
}

// awaitTask blocks until the queue holds a task, or for a second. Moving the list's last task onto
// its own end changes nothing.
func (c *takingClient) awaitTask(ctx context.Context) {
	const deadLink = 2 * time.Second // the client would wait 11 s
	answered := wake.New()
	go func() {
		defer answered.Send()
		ctx, cancel := context.WithTimeout(ctx, deadLink)
		defer cancel()
		if err := c.BLMove(ctx, c.name.pendingKey(), c.name.pendingKey(), "RIGHT", "RIGHT", time.Second).Err(); err != nil && !errors.Is(err, redis.Nil) {
			time.Sleep(backoff) // the dequeue may still work, so this becomes a poll
		}
	}()
	wake.Sleep(c.running, deadLink, answered)
}
