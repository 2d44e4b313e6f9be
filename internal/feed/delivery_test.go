package feed_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/hibiken/asynq"
	"golang.org/x/sync/errgroup"

	"github.com/fanline/fanline/internal/fanout"
	"github.com/fanline/fanline/internal/fanout/queue"
	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/store/timeline"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// crowd gives an author n active followers, and returns their names.
func (h byHand) crowd(author string, n int) (fans []string) {
	for i := range n {
		fans = append(fans, fmt.Sprint("fan ", i))
		h.follow(fans[i], author)
		h.firstPage(fans[i])
	}
	return fans
}

func timelineKeys(t *testing.T, r *rig.Rig) []string {
	t.Helper()
	keys, err := redisOf(t, r).Keys(t.Context(), "fl1:{*").Result()
	must(t, err)
	return keys
}

func TestAReaderWhoLapsesAndReturnsHasEveryPost(t *testing.T) {
	t.Parallel()
	p := rig.New(t, tinyCaps).Start(rig.API | rig.Worker)
	join(p, "ana", "bo")
	stepwise(t, p.System).lapse("bo")
	equal(t, "active", rig.Into[graph.User](p, http.MethodGet, "/v1/users/bo", "").Active, false)
	missed := postMany(p, "ana", "while away", 5)
	p.Drain()
	equal(t, "on return", p.Home("bo"), missed)
	p.Post("ana", "one more")
	p.Drain()
	equal(t, "afterwards", p.Home("bo"), slices.Concat(list("one more"), missed))
}

func TestInactiveReadersGetNoPushesAndHoldNoMemory(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	h := stepwise(t, r.Open())
	h.follow("never came", "ana")
	h.follow("bo", "ana")
	h.firstPage("bo")
	equal(t, "keys while active", len(timelineKeys(t, r)), 2)
	h.post("ana", "before")
	late := h.dispatch()
	equal(t, "jobs while active", len(late), 1)

	h.lapse("bo")
	h.deliver(late...)
	h.post("ana", "after")
	equal(t, "jobs", h.dispatch(), nil)
	equal(t, "pending", h.pending(), nil)
	equal(t, "keys", timelineKeys(t, r), nil)
}

func TestAReturnDuringAnUncommittedFollowIsStillPushed(t *testing.T) {
	t.Parallel()
	h := stepwise(t, rig.New(t).Open())
	h.follow("bo", "cy")
	h.post("ana", "old")
	// Holding the author's counters stalls the follow after it has written an unpushed edge.
	stall, err := h.DB.Begin(t.Context())
	must(t, err)
	defer func() { _ = stall.Rollback(t.Context()) }()
	_, err = stall.Exec(t.Context(), "INSERT INTO follower_counts SELECT $1, 0, generate_series(0, 63)", h.number("ana"))
	must(t, err)
	waiting := func() (n int) {
		must(t, h.DB.QueryRow(t.Context(),
			"SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'").Scan(&n))
		return n
	}
	var racers errgroup.Group
	racers.Go(func() error { return h.Graph.Add(t.Context(), graph.Follows, graph.Edge{From: "bo", To: "ana"}) })
	testenv.Eventually(t, "the follow stalls", func() bool { return waiting() == 1 })
	returned := make(chan struct{}, 1)
	racers.Go(func() error {
		_, err := h.Feed.Home(t.Context(), rig.As("bo"), feed.Query{Limit: 1, Touch: true})
		returned <- struct{}{}
		return err
	})
	testenv.Eventually(t, "the return waits or ends", func() bool { return len(returned) == 1 || waiting() == 2 })
	must(t, stall.Rollback(t.Context()))
	must(t, racers.Wait())

	equal(t, "feed", h.home("bo"), list("old"))
	id := h.post("ana", "new")
	h.drain()
	equal(t, "the post was pushed", slices.Contains(h.pushed("bo"), id), true)
}

func TestAPostQueuedBeforeAnUnfollowNeverShows(t *testing.T) {
	t.Parallel()
	h := stepwise(t, rig.New(t).Open())
	h.follow("bo", "ana", "cy")
	h.post("cy", "stays")
	h.drain()
	h.firstPage("bo")
	id := h.post("ana", "goes")
	queued := h.dispatch()
	must(t, h.Graph.Remove(t.Context(), graph.Follows, graph.Edge{From: "bo", To: "ana"}))
	equal(t, "with the job queued", h.home("bo"), list("stays"))
	h.deliver(queued...)
	equal(t, "once it has run", h.home("bo"), list("stays"))

	// A job that was already running has read its followers, and appends regardless.
	must(t, h.Timelines.Push(t.Context(), []timeline.Push{{Feed: graph.HomeOf(h.number("bo")), Posts: ids.Pack(nil, id)}}))
	equal(t, "the post is in the log", slices.Contains(h.pushed("bo"), id), true)
	equal(t, "after a running job's append", h.home("bo"), list("stays"))
}

func TestAFollowDuringAHalfDeliveredPostGetsItOnce(t *testing.T) {
	t.Parallel()
	h := stepwise(t, rig.New(t, tinyCaps, func(c *config.Config) { c.QueueDepth = 2 }).Open())
	h.follow("behind the cut", "cy")
	fans := h.crowd("ana", 12)
	h.post("ana", "hello")
	h.deliver(h.dispatch()...)
	equal(t, "the first and last fan", [][]string{h.home(fans[0]), h.home(fans[11])}, [][]string{{"hello"}, nil})
	for _, newcomer := range list("behind the cut", "ahead of the cut") {
		h.follow(newcomer, "ana")
		equal(t, newcomer+", at once", h.home(newcomer), list("hello"))
		fans = append(fans, newcomer)
	}
	h.drain()
	for _, fan := range fans {
		equal(t, fan, h.home(fan), list("hello"))
	}
}

func TestASmallPostOvertakesALargeAuthorsBurst(t *testing.T) {
	t.Parallel()
	const fans, depth = 30, 3
	burst := func(t *testing.T, largeAbove int) (*rig.Rig, byHand) {
		r := rig.New(t, func(c *config.Config) { c.ChunkSize, c.QueueDepth, c.LargeAbove = 1, depth, largeAbove })
		h := stepwise(t, r.Open())
		h.crowd("star", fans)
		h.follow("bo", "ana")
		h.firstPage("bo")
		for range 10 {
			h.post("star", "burst")
		}
		return r, h
	}
	t.Run("in its own queue it waits for none of it", func(t *testing.T) {
		t.Parallel()
		r, h := burst(t, fans-1)
		must(t, asynq.NewInspectorFromRedisClient(h.QueueRedis).PauseQueue(string(queue.Large)))
		p := r.Start(rig.API | rig.Worker)
		p.Post("ana", "small")
		testenv.Eventually(t, "the small post arrives", func() bool { return len(p.Home("bo")) == 1 })
		equal(t, "the burst so far", p.Home("fan 0"), nil)
	})
	t.Run("in the same queue it waits for the queue's depth at most", func(t *testing.T) {
		t.Parallel()
		_, h := burst(t, fans)
		var ahead []*fanout.Job
		for range fans {
			ahead = append(ahead, h.dispatch()...)
		}
		equal(t, "jobs ahead", len(ahead), depth)
		h.post("ana", "small")
		next := h.dispatch()
		equal(t, "jobs that the next pass adds", len(next), 1)
		h.deliver(next...)
		equal(t, "feed", h.home("bo"), list("small"))
	})
}
