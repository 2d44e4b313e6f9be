package system_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/hibiken/asynq"

	"github.com/fanline/fanline/internal/fanout/queue"
	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// behindValve opens a System whose writes to the timelines' Redis stop at a valve.
func behindValve(r *rig.Rig, readTimeout string) (rig.Manual, *rig.Valve) {
	v, detour := r.Valve(readTimeout), *r
	detour.Config.RedisURL = v.URL
	return detour.Manual(), v
}

func visit(h rig.Manual, reader string) func() error {
	return func() error {
		_, err := h.Feed.Home(h.Ctx, rig.As(reader), feed.Query{Limit: 1, Touch: true})
		<-h.Feed.Refilled()
		return err
	}
}

func TestARebuildCutShortAtAnyStageLeavesTheWholeFeed(t *testing.T) {
	testenv.Slow(t)
	t.Parallel()
	r := rig.New(t, rig.TinyCaps)
	dying, v := behindValve(r, "1m")
	p := r.Start(rig.API)
	want := p.PostMany("ana", "post", 5)
	for last := 1; last <= 4; last++ { // before and after the opening, and before and after the fill
		reader, stop := fmt.Sprint("reader ", last), 0
		p.Follow(reader, "ana")
		rig.Must(t, v.During(visit(dying, reader), func() bool {
			if stop++; stop == last {
				rig.Equal(t, reader, p.Home(reader), want)
			}
			return stop < last
		}))
		rig.Equal(t, "the rebuild reached its stage", stop >= last, true)
		rig.Equal(t, reader+", later", p.Home(reader), want)
	}
}

func TestALateOpenCannotEmptyATimeline(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	slow, v := behindValve(r, "300ms")
	h := r.Manual()
	h.Follow("bo", "ana")
	h.Post("ana", "hello")
	h.Drain()

	done := make(chan error, 1)
	go func() { done <- visit(slow, "bo")() }()
	delayed := <-v.Stops // the client gives up on this copy and sends another
	rig.Must(t, v.During(func() error { return <-done }, func() bool { return true }))
	rig.Equal(t, "after the second copy", h.Home("bo"), rig.List("hello"))
	delayed <- true
	<-v.Stops <- true // Redis has answered the first
	rig.Equal(t, "after the first", h.Home("bo"), rig.List("hello"))
}

func TestARedisRestoredFromASnapshotShowsNothingStale(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	p := r.Start(rig.All)
	p.Manual().Join("ana", "bo")
	doomed := p.Post("ana", "deleted")
	p.Drain()
	rdb, key := r.RedisClient, "a key from the snapshot"
	rig.Must(t, rdb.Set(t.Context(), key, 1, 0).Err())
	r.SaveRedis()
	want := p.PostMany("ana", "since", 5)
	p.Do(http.MethodDelete, "/v1/posts/"+doomed, "")
	p.Drain()

	r.RestartRedis()
	rig.Must(t, rdb.Get(t.Context(), key).Err())
	rig.Equal(t, "at once", p.Home("bo"), want)
	testenv.Eventually(t, "Redis is trusted again", func() bool { return p.Status().RedisUp })
	rig.Equal(t, "from Redis", p.Home("bo"), want)
}

func TestJobsFlushedFromTheQueueAreStillDelivered(t *testing.T) {
	t.Parallel()
	queueRedis := testenv.Redis(t) // apart from the timelines, since a rebuild would make up for the lost jobs
	r := rig.New(t, func(c *config.Config) { c.QueueRedisURL = queueRedis.URL() })
	p := r.Start(rig.API)
	p.Manual().Join("ana", "bo")
	want := p.PostMany("ana", "post", 5)
	inspector, h := asynq.NewInspectorFromRedisClient(p.QueueRedis), p.Manual()
	testenv.Eventually(t, "jobs are queued", func() bool {
		jobs, _ := inspector.ListPendingTasks(string(queue.Small)) // fails until there is a queue
		return len(jobs) > 0
	})
	rig.Must(t, p.QueueRedis.FlushAll(t.Context()).Err())
	h.Exec("UPDATE chunks SET queued_at = queued_at - interval '1 minute'") // spares the wait for them to count as lost
	r.Start(rig.Worker)
	p.Drain()
	rig.Equal(t, "feed", p.Delivered("bo"), want)
	testenv.Eventually(t, "both queues are listed", func() bool {
		queues, err := inspector.Queues()
		rig.Must(t, err)
		return slices.Contains(queues, string(queue.Small)) && slices.Contains(queues, string(queue.Large))
	})
}
