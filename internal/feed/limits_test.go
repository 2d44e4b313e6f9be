package feed_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/config"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/testkit/rig"
	"github.com/fanline/fanline/internal/testkit/testenv"
)

// postHidden has the author reply n times to someone whom nobody follows.
func postHidden(m rig.Manual, author string, n int) {
	m.T.Helper()
	reply := store.Draft{Author: author, Body: "hidden", ReplyTo: m.Post("stranger", "question")}
	_, err := m.Publish.Create(m.Ctx, slices.Repeat([]store.Draft{reply}, n)...)
	rig.Must(m.T, err)
}

func TestAPageCutShortByHiddenPostsLeadsOnToTheRest(t *testing.T) {
	t.Parallel()
	m := rig.New(t, func(c *config.Config) { c.Limits.HiddenPerPage = 10 }).Manual()
	m.Join("ana", "bo")
	want := m.PostBatch("ana", 3)
	postHidden(m, "ana", 50)
	m.Post("ana", "newest")
	m.Drain()

	first := m.Page("bo", feed.Query{Limit: 4})
	rig.Equal(t, "the first page", m.Bodies(first.Items), rig.List("newest"))
	var rest []string
	for page := first; page.Next != ""; {
		page = m.Page("bo", feed.Query{Limit: 4, Cursor: page.Next})
		rest = append(rest, m.Bodies(page.Items)...)
	}
	rig.Equal(t, "the rest", rest, want)
}

// A read judges 256 candidates at a time, and asks for more the more are hidden.
func TestAPageIsRightWhenItsCandidatesAreJudgedInParts(t *testing.T) {
	t.Parallel()
	m := rig.New(t, func(c *config.Config) { c.TimelineCap = 2000 }).Manual()
	m.Join("ana", "bo")
	want := m.PostBatch("ana", 300)
	postHidden(m, "ana", 600)
	m.Drain()
	rig.Equal(t, "feed", m.Delivered("bo"), want)
	rig.Equal(t, "one ranked page of them all", m.Bodies(m.Page("bo", feed.Query{Limit: 300, Top: true}).Items), want)
}

func TestAReaderWithManyFollowsIsServedWithoutWaitingForTheirReturn(t *testing.T) {
	t.Parallel()
	m := rig.New(t, func(c *config.Config) { c.Limits.QuickReturn = 2 }).Manual()
	m.Follow("few", "ana", "cy")
	m.Follow("many", "ana", "cy", "di")
	m.Post("ana", "while away")
	m.Drain()
	m.Warm("few") // which fails unless the first read waits, and builds a timeline

	rig.Must(t, pgx.BeginFunc(t.Context(), m.DB, func(tx pgx.Tx) error {
		_, err := tx.Exec(t.Context(), "SELECT FROM users WHERE name = 'many' FOR UPDATE") // holds up the return
		rig.Equal(t, "feed during the return", m.Home("many"), rig.List("while away"))
		rig.Equal(t, "a timeline during the return", m.Timeline("many"), nil)
		return err
	}))
	testenv.Eventually(t, "the return ends with no further read", func() bool {
		user, err := m.Graph.User(t.Context(), "many")
		return err == nil && user.Active
	})
	m.Warm("many")
	m.Post("di", "once back")
	m.Drain()
	rig.Equal(t, "feed afterwards", m.Delivered("many"), rig.List("once back", "while away"))
}

func TestACacheTooFarBehindStartsAfreshAndShowsNothingStale(t *testing.T) {
	t.Parallel()
	m := rig.New(t, func(c *config.Config) { c.Limits.CatchUp = 3 }).Manual()
	m.Follow("bo", "star")
	m.SetTier("star", graph.Pull, time.Hour) // so that only the cache knows of their posts
	m.Warm("bo")
	var want []string
	var posts []ids.Post
	check := func(what string, afresh bool) {
		t.Helper()
		before := m.Cache.Contents()
		rig.Equal(t, what, m.Delivered("bo"), want)
		rig.Equal(t, what+": started afresh", m.Cache.Contents() != before, afresh)
	}
	for n := 2; n <= 5; n++ {
		for range n {
			want = slices.Insert(want, 0, fmt.Sprint("post ", len(posts)))
			posts = append(posts, m.Post("star", want[0]))
		}
		check(fmt.Sprint(n, " posts behind"), n >= 3)
	}
	for n := 2; n <= 4; n++ {
		for range n {
			rig.Must(t, m.Posts.Delete(t.Context(), posts[0]))
			want, posts = want[:len(want)-1], posts[1:]
		}
		check(fmt.Sprint(n, " deletes behind"), n >= 3)
	}
}
