package system_test

import (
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

func TestAReaderWhoLapsesAndReturnsHasEveryPost(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.TinyCaps).Start(rig.API | rig.Worker)
	p.Manual().Join("ana", "bo")
	p.Manual().Lapse("bo")
	rig.Equal(t, "active", rig.Into[graph.User](p, http.MethodGet, "/v1/users/bo", "").Active, false)
	missed := p.PostMany("ana", "while away", 5)
	p.Drain()
	rig.Equal(t, "on return", p.Home("bo"), missed)
	p.Manual().Warm("bo")
	p.Post("ana", "one more")
	p.Drain()
	rig.Equal(t, "afterwards", p.Delivered("bo"), slices.Concat(rig.List("one more"), missed))
}

func TestInactiveReadersGetNoPushesAndHoldNoMemory(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	h := r.Manual()
	h.Follow("never came", "ana")
	h.Follow("bo", "ana")
	h.FirstPage("bo")
	rig.Equal(t, "keys while active", len(r.TimelineKeys()), 2)
	h.Post("ana", "before")
	late := h.Dispatch()
	rig.Equal(t, "jobs while active", len(late), 1)

	h.Lapse("bo")
	h.Deliver(late...)
	h.Post("ana", "after")
	rig.Equal(t, "jobs", h.Dispatch(), nil)
	rig.Equal(t, "pending", h.Pending(), nil)
	rig.Equal(t, "keys", r.TimelineKeys(), nil)
}

func TestAReturnDuringAnUncommittedFollowIsStillPushed(t *testing.T) {
	t.Parallel()
	h := rig.New(t).Manual()
	h.Follow("bo", "cy")
	h.Post("ana", "old")
	// Holding the author's counters stalls the follow after it has written an unpushed edge.
	stall, err := h.DB.Begin(t.Context())
	rig.Must(t, err)
	defer func() { _ = stall.Rollback(t.Context()) }()
	_, err = stall.Exec(t.Context(), "INSERT INTO follower_counts SELECT $1, 0, generate_series(0, 63)", h.Number("ana"))
	rig.Must(t, err)
	waiting := func() (n int) {
		rig.Must(t, h.DB.QueryRow(t.Context(),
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
	rig.Must(t, stall.Rollback(t.Context()))
	rig.Must(t, racers.Wait())

	rig.Equal(t, "feed", h.Home("bo"), rig.List("old"))
	h.Warm("bo")
	id := h.Post("ana", "new")
	h.Drain()
	rig.Equal(t, "the post was pushed", slices.Contains(h.Pushed("bo"), id), true)
	rig.Equal(t, "feed afterwards", h.Delivered("bo"), rig.List("new", "old"))
}

func TestAPostQueuedBeforeAnUnfollowNeverShows(t *testing.T) {
	t.Parallel()
	h := rig.New(t).Manual()
	h.Follow("bo", "ana", "cy")
	h.Post("cy", "stays")
	h.Drain()
	h.FirstPage("bo")
	id := h.Post("ana", "goes")
	queued := h.Dispatch()
	rig.Must(t, h.Graph.Remove(t.Context(), graph.Follows, graph.Edge{From: "bo", To: "ana"}))
	rig.Equal(t, "with the job queued", h.Home("bo"), rig.List("stays"))
	h.Deliver(queued...)
	rig.Equal(t, "once it has run", h.Home("bo"), rig.List("stays"))

	// A job that was already running has read its followers, and appends regardless.
	rig.Must(t, h.Timelines.Push(t.Context(), []timeline.Push{{Feed: graph.HomeOf(h.Number("bo")), Posts: ids.Pack(nil, id)}}))
	rig.Equal(t, "the post is in the timeline", slices.Contains(h.Pushed("bo"), id), true)
	rig.Equal(t, "after a running job's append", h.Home("bo"), rig.List("stays"))
}

func TestAFollowDuringAHalfDeliveredPostGetsItOnce(t *testing.T) {
	t.Parallel()
	h := rig.New(t, rig.TinyCaps, func(c *config.Config) { c.QueueDepth = 2 }).Manual()
	h.Follow("behind the cut", "cy")
	fans := h.Crowd("ana", 12)
	h.Post("ana", "hello")
	h.Deliver(h.Dispatch()...)
	rig.Equal(t, "the first and last fan", [][]string{h.Delivered(fans[0]), h.Delivered(fans[11])}, [][]string{{"hello"}, nil})
	for _, newcomer := range rig.List("behind the cut", "ahead of the cut") {
		h.Follow(newcomer, "ana")
		rig.Equal(t, newcomer+", at once", h.Home(newcomer), rig.List("hello"))
		h.Warm(newcomer)
		fans = append(fans, newcomer)
	}
	h.Drain()
	for _, fan := range fans {
		rig.Equal(t, fan, h.Delivered(fan), rig.List("hello"))
	}
}

func TestASmallPostOvertakesALargeAuthorsBurst(t *testing.T) {
	t.Parallel()
	const fans, depth = 30, 3
	burst := func(t *testing.T, largeAbove int) (*rig.Rig, rig.Manual) {
		r := rig.New(t, func(c *config.Config) { c.ChunkSize, c.QueueDepth, c.LargeAbove = 1, depth, largeAbove })
		h := r.Manual()
		h.Crowd("star", fans)
		h.Join("ana", "bo")
		for range 10 {
			h.Post("star", "burst")
		}
		return r, h
	}
	t.Run("in its own queue it waits for none of it", func(t *testing.T) {
		t.Parallel()
		r, h := burst(t, fans-1)
		rig.Must(t, asynq.NewInspectorFromRedisClient(h.QueueRedis).PauseQueue(string(queue.Large)))
		p := r.Start(rig.API | rig.Worker)
		p.Post("ana", "small")
		testenv.Eventually(t, "the small post arrives", func() bool { return len(p.Delivered("bo")) == 1 })
		rig.Equal(t, "the burst so far", p.Delivered("star's fan 0"), nil)
	})
	t.Run("in the same queue it waits for the queue's depth at most", func(t *testing.T) {
		t.Parallel()
		_, h := burst(t, fans)
		var ahead []*fanout.Job
		for range fans {
			ahead = append(ahead, h.Dispatch()...)
		}
		rig.Equal(t, "jobs ahead", len(ahead), depth)
		h.Post("ana", "small")
		next := h.Dispatch()
		rig.Equal(t, "jobs that the next pass adds", len(next), 1)
		h.Deliver(next...)
		rig.Equal(t, "feed", h.Delivered("bo"), rig.List("small"))
	})
}
