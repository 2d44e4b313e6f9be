package system_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/fanline/fanline/internal/dev/localdb"
	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/store/cache"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// replicated is a Rig whose Postgres has a standby.
type replicated struct {
	*rig.Rig
	t                *testing.T
	primary, standby *localdb.Postgres
}

func newReplicated(t *testing.T) replicated {
	testenv.Slow(t)
	t.Parallel()
	primary := testenv.Primary(t)
	standby := testenv.Standby(t, primary)
	return replicated{rig.New(t, rig.TinyCaps, func(c *config.Config) {
		c.PostgresURL, c.PostgresReplicaURLs, c.Adaptive = primary.URL(), standby.URL(), false
	}), t, primary, standby}
}

// trust leaves m with a good opinion of the standby, which it keeps until one of its reads fails.
func (r replicated) trust(m rig.Manual) {
	testenv.Eventually(r.t, "the standby is usable", func() bool {
		rig.Must(r.t, m.Fanout.Checkpoint(m.Ctx, 0))
		rig.Must(r.t, r.standby.CatchUp(m.Ctx, r.primary))
		m.Standbys.Check(m.Ctx)
		return m.Standbys.Status()[0].Usable
	})
}

func standbyReads(m rig.Manual) int {
	return rig.Count(m.T, m.Metrics.HeavyReads.WithLabelValues("standby"))
}

func TestEveryKindOfHeavyReadGoesToTheStandby(t *testing.T) {
	r := newReplicated(t)
	writer := r.Manual()
	writer.Follow("bo", "ana")
	post, ana := []ids.Post{writer.Post("ana", "hello")}, []ids.User{writer.Number("ana")}
	open := func(_ context.Context, query func() error) error { return query() }
	for kind, read := range map[string]func(rig.Manual, cache.Snapshot) error{
		"view": func(m rig.Manual, s cache.Snapshot) error {
			_, err := m.Feed.LoadView(m.Ctx, s)
			return err
		},
		"post": func(m rig.Manual, s cache.Snapshot) error {
			_, err := s.Contents.Items(m.Ctx, slices.Repeat(post, 2))
			return err
		},
		"recent set": func(m rig.Manual, s cache.Snapshot) error {
			_, err := s.Contents.RecentSets(m.Ctx, ana, open)
			return err
		},
		"repost set": func(m rig.Manual, s cache.Snapshot) error {
			_, err := s.Contents.Reposts(m.Ctx, post, ana, open)
			return err
		},
		"list of uncached ids": func(m rig.Manual, s cache.Snapshot) error {
			_, _, err := m.Feed.ReadingOf(s, graph.View{Sources: ana}).ArrivedAfter(m.Ctx, 0)
			return err
		},
	} {
		testenv.Eventually(t, "the standby is asked for a "+kind, func() bool {
			m := r.Manual() // with nothing cached
			defer m.Close()
			r.trust(m)
			snapshot, err := m.Feed.Snapshot(m.Ctx, rig.As("bo"))
			rig.Must(t, err)
			rig.Must(t, read(m, snapshot))
			return standbyReads(m) > 0
		})
	}
}

func TestAPausedStandbyHidesNoWrite(t *testing.T) {
	r := newReplicated(t)
	writer, m := r.Manual(), r.Manual()
	writer.Follow("bo", "ana")
	writer.Post("cy", "by cy")
	first, second := writer.Post("ana", "first"), writer.Post("ana", "second")
	m.Home("bo")
	for _, c := range []struct {
		write string
		do    func()
		want  []string
	}{
		{"an edit", func() { rig.Must(t, writer.Posts.Edit(m.Ctx, first, new("edited"), nil)) }, rig.List("second", "edited")},
		{"a delete", func() { rig.Must(t, writer.Posts.Delete(m.Ctx, second)) }, rig.List("edited")},
		{"a post", func() { writer.Post("ana", "new") }, rig.List("new", "edited")},
		{"a follow", func() { writer.Follow("bo", "cy") }, rig.List("new", "edited", "by cy")},
		{"a mute", func() { rig.Must(t, writer.Graph.Add(m.Ctx, graph.Mutes, graph.Edge{From: "bo", To: "ana"})) }, rig.List("by cy")},
	} {
		fresh := r.Manual()
		r.trust(m)
		r.trust(fresh)
		rig.Must(t, r.standby.PauseReplay(m.Ctx))
		c.do()
		rig.Equal(t, "from empty caches, after "+c.write, fresh.Bodies(fresh.Page("bo", feed.Query{Limit: 9, Strong: true}).Items), c.want)
		rig.Equal(t, "from warm caches, after "+c.write, m.Home("bo"), c.want)
	}
}

// A standby that has all that a snapshot saw may still lack what has happened since.
func TestWhatIsNewerThanTheSnapshotIsNotLostToAStandby(t *testing.T) {
	r := newReplicated(t)
	writer, m := r.Manual(), r.Manual()
	writer.Follow("bo", "ana")
	writer.FirstPage("bo")
	stall := func() cache.Snapshot {
		r.trust(m)
		snapshot, err := m.Feed.Snapshot(m.Ctx, rig.As("bo"))
		rig.Must(t, err)
		rig.Must(t, r.standby.CatchUp(m.Ctx, r.primary))
		rig.Must(t, r.standby.PauseReplay(m.Ctx))
		return snapshot
	}

	snapshot := stall()
	delivered := writer.Post("ana", "delivered before the rebuild began")
	writer.Drain()
	rig.Must(t, m.Timelines.Drop(m.Ctx, snapshot.Reader.Feed))
	rig.Must(t, m.Feed.Rebuild(m.Ctx, snapshot))
	rig.Equal(t, "the rebuilt timeline", m.Pushed("bo"), []ids.Post{delivered})

	snapshot = stall()
	items, err := snapshot.Contents.Items(m.Ctx, []ids.Post{writer.Post("ana", "later")})
	rig.Must(t, err)
	rig.Equal(t, "a later post", m.Bodies(items), rig.List("later"))

	snapshot = stall()
	writer.Follow("bo", "cy")
	snapshot.Reader.Version++ // as when the follow commits between a refresh's two statements
	view, err := m.Feed.LoadView(m.Ctx, snapshot)
	rig.Must(t, err)
	rig.Equal(t, "sources", len(view.Sources), 2)
}

func TestAStandbyCannotBringBackAPostWhileARefreshDeletesIt(t *testing.T) {
	r := newReplicated(t)
	writer, m := r.Manual(), r.Manual()
	post := writer.Post("ana", "deleted")
	r.trust(m)
	earlier, err := m.Cache.Refresh(m.Ctx, "")
	rig.Must(t, err)
	rig.Must(t, r.standby.CatchUp(m.Ctx, r.primary))
	rig.Must(t, r.standby.PauseReplay(m.Ctx))
	rig.Must(t, writer.Posts.Delete(m.Ctx, post))
	m.Cache.OnPosts = func([]store.NewPost, ids.Arrival, bool) { // the delete has just been applied
		if _, err := earlier.Contents.Items(m.Ctx, []ids.Post{post}); err != nil {
			t.Error(err)
		}
	}
	if _, err := m.Feed.Post(m.Ctx, rig.As(feed.Nobody), post); !errors.Is(err, store.ErrNoPost) {
		t.Errorf("got %v, want no post", err)
	}
}

func TestTheAPIStartsWithoutAStandbyAndThenFindsIt(t *testing.T) {
	r := newReplicated(t)
	rig.Must(t, r.standby.Stop())
	p := r.Start(rig.API)
	p.Follow("bo", "ana")
	p.Post("ana", "hello")
	rig.Equal(t, "feed", p.Home("bo"), rig.List("hello"))
	testenv.Eventually(t, "the status says why", func() bool { return strings.Contains(p.Status().Standbys[0].Error, "connection refused") })
	if status := p.Do("GET", "/v1/status", ""); !strings.Contains(status, r.standby.Addr()) || strings.Contains(status, r.standby.Password()) {
		t.Errorf("want the address without the password, got %s", status)
	}

	rig.Must(t, r.standby.Restart(t.Context()))
	testenv.Eventually(t, "it takes reads", func() bool {
		rig.Equal(t, "feed", p.Home("bo", "consistency=strong"), rig.List("hello"))
		return standbyReads(p.Manual()) > 0 && p.Status().Standbys[0].Usable
	})
}
