package feed_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

func lookups(m rig.Manual, cache string) int {
	return rig.Count(m.T, m.Metrics.CacheLookups.WithLabelValues(cache, "hit")) + rig.Count(m.T, m.Metrics.CacheLookups.WithLabelValues(cache, "miss"))
}

func TestUndeliveredPostsAreInTheNextReadOnEveryProcess(t *testing.T) {
	t.Parallel()
	r := rig.New(t, rig.TinyCaps, func(c *config.Config) { c.Limits.InFlight, c.Limits.CatchUp = 2, 8 })
	writer, steady, seldom := r.Manual(), r.Manual(), r.Manual()
	writer.Follow("bo", "ana", "cy")
	writer.Warm("bo")
	var want []string
	for n := range 20 {
		want = slices.Insert(want, 0, fmt.Sprint(n))
		writer.Post(rig.List("ana", "ana", "cy")[n%3], want[0])
		if n%7 == 0 { // some wait in the outbox, and some in chunks
			writer.Dispatch()
		}
		if n%4 == 0 {
			rig.Must(t, steady.Cache.ReadProgress(t.Context()))
		}
		rig.Equal(t, "a process that sees each post", steady.Home("bo"), want)
		if n%10 == 0 {
			rig.Equal(t, "one that falls behind", seldom.Home("bo"), want)
		}
	}
	rig.Equal(t, "a new one", r.Manual().Home("bo"), want)
	rig.Equal(t, "delivered", writer.Delivered("bo"), nil)
}

func TestALaggingAuthorCostsOnlyTheirFollowersAndOnlyUntilDelivery(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	m := r.Manual()
	m.Join("star", "fan")
	m.Join("ana", "bo")
	m.Post("star", "held up")
	delayed := m.Dispatch()
	m.Post("ana", "prompt")
	m.Deliver(m.Dispatch()...)

	m = r.Manual() // it has only Postgres's word for what is pending
	merges := func(reader, want string) int {
		before := lookups(m, "recent")
		rig.Equal(t, reader+"'s feed", m.Home(reader), rig.List(want))
		return lookups(m, "recent") - before
	}
	rig.Equal(t, "authors merged for a follower, and for another", []int{merges("fan", "held up"), merges("bo", "prompt")}, []int{1, 0})
	m.Deliver(delayed...)
	testenv.Eventually(t, "reads stop merging", func() bool { return merges("fan", "held up") == 0 })
}

func TestABackdatedPostIsInTheNextReadBeforeItsDelivery(t *testing.T) {
	t.Parallel()
	r := rig.New(t)
	p := r.Start(rig.API)
	p.Post("ana", "first")
	p.Manual().Join("ana", "bo")
	p.Post("ana", "older", "created_at", time.Now().Add(-time.Hour).Format(time.RFC3339))
	rig.Equal(t, "feed", p.Home("bo"), rig.List("first", "older"))
	rig.Equal(t, "on a new process", r.Manual().Home("bo"), rig.List("first", "older"))
}

// With 400 authors, each one's recent set is loaded 8 deep.
func TestAPageIsRightWhenOneOfManyMergedAuthorsFillsIt(t *testing.T) {
	t.Parallel()
	m := rig.New(t).Manual()
	var follows []graph.Edge
	for n := range 400 {
		follows = append(follows, graph.Edge{From: "bo", To: fmt.Sprint("author ", n)})
	}
	rig.Must(t, m.Graph.Add(t.Context(), graph.Follows, follows...))
	m.Post("author 1", "oldest")
	want := append(m.PostBatch("author 7", 30), "oldest")
	m.Drain()
	rig.Equal(t, "cold", m.Home("bo"), want)
	rig.Equal(t, "the timeline", len(m.Pushed("bo")), len(want))
	snapshot, err := m.Cache.Refresh(t.Context(), "")
	rig.Must(t, err)
	sets, err := snapshot.Contents.RecentSets(t.Context(), []ids.User{m.Number("author 7")}, func(context.Context, func() error) error {
		return errors.New("the next read would ask Postgres again")
	})
	rig.Must(t, err)
	rig.Equal(t, "their recent set", len(sets[0].IDs), 30)
	page, err := m.Feed.ByAuthor(t.Context(), rig.As("bo"), "author 7", "", 50)
	rig.Must(t, err)
	rig.Equal(t, "their own page", m.Bodies(page.Items), want[:30])
}
