package recipe

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
)

const (
	smallQueue = "small"
	largeQueue = "large"
)

// job delivers a post to Followers or, when it names none, finds them first.
type job struct {
	Post      int64
	Author    int32
	Queue     string
	Followers []int32 `json:",omitempty"`
}

func (r *Recipe) enqueue(ctx context.Context, j job) error {
	payload, err := json.Marshal(j)
	if err != nil {
		return err
	}
	if _, err := r.queue.EnqueueContext(ctx, asynq.NewTask("deliver", payload), asynq.Queue(j.Queue)); err != nil {
		return fmt.Errorf("enqueue: %w", err)
	}
	return nil
}

// Work consumes both queues until ctx ends.
func (r *Recipe) Work(ctx context.Context) error {
	for _, queue := range []string{smallQueue, largeQueue} {
		server := asynq.NewServerFromRedisClient(r.redis, asynq.Config{
			Queues:            map[string]int{queue: 1},
			Concurrency:       8,
			TaskCheckInterval: 20 * time.Millisecond,
			LogLevel:          asynq.WarnLevel,
			// A retried job is not counted as pending, so a failure voids the run.
			ErrorHandler: asynq.ErrorHandlerFunc(func(_ context.Context, _ *asynq.Task, err error) { log.Fatal(err) }),
		})
		if err := server.Start(asynq.HandlerFunc(r.handle)); err != nil {
			return err
		}
	}
	<-ctx.Done()
	return nil
}

// activeFollowers returns, as one array, the next $3 active followers after $2.
var activeFollowers = map[Kind]string{
	Zset: `select array(
		select f.follower from follows f join users u on u.id = f.follower
		where f.author = $1 and f.follower > $2 and u.last_active > (select now() - interval '30 days')
		order by f.follower limit $3)`,
	List: `select array(
		select follower from follows where author = $1 and follower > $2 and active
		order by follower limit $3)`,
}

// handle reads each follower from Postgres once. A post's first job hands full
// chunks to further jobs and delivers the last itself, so a small post is one job.
func (r *Recipe) handle(ctx context.Context, task *asynq.Task) error {
	var j job
	if err := json.Unmarshal(task.Payload(), &j); err != nil {
		return err
	}
	if j.Followers != nil {
		return r.deliver(ctx, j)
	}
	for after := int32(-1); ; after = j.Followers[ChunkSize-1] {
		if err := r.db.QueryRow(ctx, activeFollowers[r.cfg.Kind], j.Author, after, ChunkSize).Scan(&j.Followers); err != nil {
			return fmt.Errorf("page followers: %w", err)
		}
		if len(j.Followers) < ChunkSize {
			return r.deliver(ctx, j)
		}
		if err := r.enqueue(ctx, j); err != nil {
			return err
		}
	}
}

func (r *Recipe) deliver(ctx context.Context, j job) error {
	id := strconv.FormatInt(j.Post, 10)
	_, err := r.redis.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for _, follower := range j.Followers {
			key := TimelineKey(follower)
			if r.cfg.Kind == Zset {
				pipe.Do(ctx, "ZADD", key, id, id)
				pipe.ZRemRangeByRank(ctx, key, 0, int64(-r.cfg.Cap-1))
				continue
			}
			pipe.LPush(ctx, key, id)
			if rand.IntN(10) == 0 {
				pipe.LTrim(ctx, key, 0, int64(r.cfg.Cap-1))
			}
		}
		return nil
	})
	return err
}
