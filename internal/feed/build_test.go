package feed_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// work is what a process has done to timelines.
type work struct{ Rebuilds, Patches int }

// workOfRead checks a reader's feed, and returns what reading it set off.
func workOfRead(m rig.Manual, reader string, want ...string) work {
	m.T.Helper()
	rebuilds, patches := rig.Count(m.T, m.Metrics.Rebuilds), rig.Count(m.T, m.Metrics.Patches)
	rig.Equal(m.T, reader+"'s feed", m.Home(reader), want)
	rig.Equal(m.T, reader+"'s feed once more", m.Home(reader), want)
	return work{rig.Count(m.T, m.Metrics.Rebuilds) - rebuilds, rig.Count(m.T, m.Metrics.Patches) - patches}
}

func TestAChangeOfEdgesPatchesTheTimeline(t *testing.T) {
	t.Parallel()
	m := rig.New(t).Manual()
	m.Join("ana", "bo")
	byAna, byCy := m.Post("ana", "by ana"), m.Post("cy", "by cy")
	m.Drain()
	toCy, patch := graph.Edge{From: "bo", To: "cy"}, work{Patches: 1}
	for _, step := range []struct {
		change   func() error
		hasCy    bool
		whatDoes string
	}{
		{func() error { return m.Graph.Add(m.Ctx, graph.Follows, toCy) }, true, "a follow"},
		{func() error { return m.Graph.Add(m.Ctx, graph.Mutes, toCy) }, false, "a mute"},
		{func() error { return m.Graph.Remove(m.Ctx, graph.Mutes, toCy) }, true, "an unmute"},
		{func() error { return m.Graph.Remove(m.Ctx, graph.Follows, toCy) }, false, "an unfollow"},
	} {
		rig.Must(t, step.change())
		feed, entries := rig.List("by ana"), []ids.Post{byAna}
		if step.hasCy {
			feed, entries = rig.List("by cy", "by ana"), []ids.Post{byAna, byCy}
		}
		rig.Equal(t, "work after "+step.whatDoes, workOfRead(m, "bo", feed...), patch)
		rig.Equal(t, "entries after "+step.whatDoes, m.Pushed("bo"), entries)
	}
}

// The reader's edges end as they began, so only the follow itself shows that pushes stopped.
func TestPostsFromABreakInPushesAreFound(t *testing.T) {
	t.Parallel()
	m := rig.New(t).Manual()
	m.Join("ana", "bo")
	follow := graph.Edge{From: "bo", To: "ana"}
	var want []string
	for name, pause := range map[string]func() (resume func()){
		"an unfollow": func() func() {
			rig.Must(t, m.Graph.Remove(m.Ctx, graph.Follows, follow))
			return func() { m.Follow("bo", "ana") }
		},
		"a flip": func() func() {
			m.Flip("bo", "ana", false)
			return func() { m.Flip("bo", "ana", true) }
		},
		"a flip that is undone for all": func() func() {
			m.Flip("bo", "ana", false)
			return func() { _, err := m.Graph.RestorePushes(m.Ctx); rig.Must(t, err) }
		},
		"a lapse that leaves the timeline": func() func() {
			m.Exec("UPDATE users SET last_active = now() - interval '1 year'")
			_, err := m.Graph.Lapse(m.Ctx)
			rig.Must(t, err)
			return func() {}
		},
	} {
		resume := pause()
		want = slices.Insert(want, 0, name)
		post := m.Post("ana", name)
		m.Drain()
		resume()
		rig.Equal(t, "work after "+name, workOfRead(m, "bo", want...), work{Patches: 1})
		rig.Equal(t, "the timeline has the post from "+name, slices.Contains(m.Pushed("bo"), post), true)
	}
}

func TestUnfollowingMostOfATimelineRebuildsIt(t *testing.T) {
	t.Parallel()
	m := rig.New(t, func(c *config.Config) { c.TimelineCap = 10 }).Manual()
	m.Follow("bo", "ana", "noisy")
	want := m.PostBatch("ana", 5)
	m.PostBatch("noisy", 20)
	m.Drain()
	m.Warm("bo")
	rig.Must(t, m.Graph.Remove(m.Ctx, graph.Follows, graph.Edge{From: "bo", To: "noisy"}))
	rig.Equal(t, "work", workOfRead(m, "bo", want...), work{Rebuilds: 1})
	rig.Equal(t, "entries", len(m.Pushed("bo")), len(want))
}

func TestAnImportTouchesOnlyItsAuthorsFollowers(t *testing.T) {
	t.Parallel()
	r := rig.New(t, func(c *config.Config) { c.Limits.Backfills = 12 })
	m := r.Manual()
	m.Post("ana", "live")
	m.Drain()
	m.Join("ana", "other", "follows one")
	m.Join("author 0", "follows one")
	for n := range 10 {
		m.Join(fmt.Sprint("author ", n), "follows ten")
	}
	var imported []string
	load := func(authors int) {
		for range authors {
			n := len(imported)
			imported = append(imported, fmt.Sprint(n))
			m.Import(fmt.Sprint("author ", n), imported[n], time.Now().Add(-time.Duration(n+1)*time.Hour))
		}
	}
	load(10)
	for _, pod := range []rig.Manual{m, r.Manual()} {
		rig.Equal(t, "work for another reader", workOfRead(pod, "other", "live"), work{})
		rig.Equal(t, "work for a follower of one", workOfRead(pod, "follows one", "live", "0"), work{})
	}
	rig.Equal(t, "work for a follower of ten", workOfRead(m, "follows ten", imported...), work{Patches: 1})
	rig.Equal(t, "their entries", len(m.Pushed("follows ten")), 10)

	load(3)
	rig.Equal(t, "work once the first import is forgotten", workOfRead(r.Manual(), "follows one", "live", "0"), work{Rebuilds: 1})
}

func TestColdReadsAreAnsweredBeforeTheirTimelinesAreBuilt(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	valve, detour := r.Valve("1m"), *r
	detour.Config.RedisURL = valve.URL
	m := detour.Manual()
	m.Post("ana", "hello")
	const readers = 10
	for n := range readers { // no write gets through the valve meanwhile
		m.Follow(fmt.Sprint(n), "ana")
		page, err := m.Feed.Home(m.Ctx, rig.As(fmt.Sprint(n)), feed.Query{Limit: 1, Touch: true})
		rig.Must(t, err)
		rig.Equal(t, "feed", m.Bodies(page.Items), rig.List("hello"))
	}
	rig.Equal(t, "rebuilds so far", rig.Count(t, m.Metrics.Rebuilds), 0)
	rig.Must(t, valve.During(func() error { <-m.Feed.Refilled(); return nil }, func() bool { return true }))
	for n := range readers {
		rig.Equal(t, "entries", len(m.Pushed(fmt.Sprint(n))), 1)
	}
}

func TestAReadThatRedisFailsLeavesTheTimelineAlone(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	m := r.Manual()
	r.Manual().Join("ana", "bo")
	m.Post("ana", "hello")
	m.Drain()
	rig.Must(t, r.RedisClient.Do(t.Context(), "ACL", "SETUSER", "default", "-get").Err())

	// The read goes on to load the view, and meanwhile Redis comes back.
	stall, err := m.DB.Begin(t.Context())
	rig.Must(t, err)
	_, err = stall.Exec(t.Context(), "LOCK mutes")
	rig.Must(t, err)
	var read errgroup.Group
	read.Go(func() error {
		_, err := m.Feed.Home(t.Context(), rig.As("bo"), feed.Query{Limit: 1})
		return err
	})
	testenv.Eventually(t, "the read has failed in Redis", func() bool { return m.Timelines.Identity() == 0 })
	rig.Must(t, r.RedisClient.Do(t.Context(), "ACL", "SETUSER", "default", "+get").Err())
	rig.Must(t, m.Fanout.ClaimRedis(t.Context()))
	rig.Must(t, stall.Rollback(t.Context()))
	rig.Must(t, read.Wait())
	rig.Equal(t, "delivered", m.Delivered("bo"), rig.List("hello"))
}

func TestWithoutRedisAReaderWhoWasSeenLatelyNeedsNoQueryForTheirView(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	m := r.Manual()
	m.Join("ana", "bo")
	m.Post("ana", "by ana")
	m.Post("cy", "by cy")
	m.Home("bo")
	r.Redis.Kill()
	m.Exec("ALTER TABLE mutes RENAME TO away") // which fails that query
	rig.Equal(t, "feed", m.Home("bo"), rig.List("by ana"))
	m.Exec("ALTER TABLE away RENAME TO mutes")
	m.Follow("bo", "cy")
	rig.Equal(t, "feed after a follow", m.Home("bo"), rig.List("by cy", "by ana"))
}
