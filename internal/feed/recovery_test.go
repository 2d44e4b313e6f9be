package feed_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/hibiken/asynq"

	"github.com/fanline/fanline/internal/fanout/queue"
	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// behindValve opens a System whose writes to the timelines' Redis stop at a valve.
func behindValve(t *testing.T, r *rig.Rig, readTimeout string) (byHand, *valve) {
	t.Helper()
	loadScripts(t, r)
	v, detour := newValve(t, r, readTimeout), *r
	detour.Config.RedisURL = v.url
	return stepwise(t, detour.Open()), v
}

func (h byHand) visit(reader string) func() error {
	return func() error {
		_, err := h.Feed.Home(h.ctx, rig.As(reader), feed.Query{Limit: 1, Touch: true})
		return err
	}
}

func TestARebuildCutShortAtAnyStageLeavesTheWholeFeed(t *testing.T) {
	t.Parallel()
	r := rig.New(t, tinyCaps)
	dying, v := behindValve(t, r, "1m")
	p := r.Start(rig.API)
	want := postMany(p, "ana", "post", 5)
	for last := 1; last <= 4; last++ { // before and after the opening, and before and after the fill
		reader, stop := fmt.Sprint("reader ", last), 0
		p.Follow(reader, "ana")
		must(t, v.during(dying.visit(reader), func() bool {
			if stop++; stop == last {
				equal(t, reader, p.Home(reader), want)
			}
			return stop < last
		}))
		equal(t, "the rebuild reached its stage", stop >= last, true)
		equal(t, reader+", later", p.Home(reader), want)
	}
}

func TestALateOpenCannotEmptyATimeline(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	slow, v := behindValve(t, r, "300ms")
	h := stepwise(t, r.Open())
	h.follow("bo", "ana")
	h.post("ana", "hello")
	h.drain()

	done := make(chan error, 1)
	go func() { done <- slow.visit("bo")() }()
	delayed := <-v.stops // the client gives up on this copy and sends another
	must(t, v.during(func() error { return <-done }, func() bool { return true }))
	equal(t, "after the second copy", h.home("bo"), list("hello"))
	delayed <- true
	<-v.stops <- true // Redis has answered the first
	equal(t, "after the first", h.home("bo"), list("hello"))
}

func TestARedisRestoredFromASnapshotShowsNothingStale(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	p := r.Start(rig.All)
	join(p, "ana", "bo")
	doomed := p.Post("ana", "deleted")
	p.Drain()
	rdb, key := redisOf(t, r), "a key from the snapshot"
	must(t, rdb.Set(t.Context(), key, 1, 0).Err())
	must(t, rdb.Save(t.Context()).Err())
	want := postMany(p, "ana", "since", 5)
	p.Do(http.MethodDelete, "/v1/posts/"+doomed, "")
	p.Drain()

	r.Redis.Kill()
	must(t, r.Redis.Restart(t.Context()))
	must(t, rdb.Get(t.Context(), key).Err())
	equal(t, "at once", p.Home("bo"), want)
	testenv.Eventually(t, "Redis is trusted again", func() bool { return p.Status().RedisUp })
	equal(t, "from Redis", p.Home("bo"), want)
}

func TestJobsFlushedFromTheQueueAreStillDelivered(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	p := r.Start(rig.API)
	join(p, "ana", "bo")
	want := postMany(p, "ana", "post", 5)
	inspector, h := asynq.NewInspectorFromRedisClient(p.QueueRedis), stepwise(t, p.System)
	testenv.Eventually(t, "jobs are queued", func() bool {
		jobs, _ := inspector.ListPendingTasks(string(queue.Small)) // fails until there is a queue
		return len(jobs) > 0
	})
	must(t, redisOf(t, r).FlushAll(t.Context()).Err())
	h.exec("UPDATE chunks SET queued_at = queued_at - interval '1 minute'") // spares the wait for them to count as lost
	r.Start(rig.Worker)
	p.Drain()
	equal(t, "feed", p.Home("bo"), want)
	testenv.Eventually(t, "both queues are listed", func() bool {
		queues, err := inspector.Queues()
		must(t, err)
		return slices.Contains(queues, string(queue.Small)) && slices.Contains(queues, string(queue.Large))
	})
}
