package rig

import (
	"fmt"
	"slices"

	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/graph"
	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/store"
)

// A read merges in whatever is pending, and does without a timeline that is cold, so it is right even
// if nothing was ever delivered. So a test of delivery calls Warm before it posts and Delivered
// afterwards, which counts only what reached the very timeline that Warm left. A scheduler with adaptive
// delivery on may flip a follow at any time, which patches the timeline, so such a test runs without one.

// Warm has each reader visit, which leaves them active and with a timeline, and notes which.
func (m Manual) Warm(readers ...string) {
	m.T.Helper()
	for _, reader := range readers {
		m.FirstPage(reader)
		view := m.storedView(reader)
		if view == "" {
			m.T.Fatalf("a visit left %s with no timeline", reader)
		}
		m.rig.warmed.Store(reader, view)
	}
}

// Join has each reader follow the author, and warms them.
func (m Manual) Join(author string, readers ...string) {
	m.T.Helper()
	for _, reader := range readers {
		m.Follow(reader, author)
		m.Warm(reader)
	}
}

// Crowd has n new readers join the author, and returns their names.
func (m Manual) Crowd(author string, n int) (fans []string) {
	m.T.Helper()
	for i := range n {
		fans = append(fans, fmt.Sprint(author, "'s fan ", i))
	}
	m.Join(author, fans...)
	return fans
}

// Delivered returns the bodies in a reader's whole feed, less the posts that have yet to be pushed to
// it. It ends the test unless they were read from the timeline that Warm noted. Nothing else may be
// reading feeds through this System.
func (m Manual) Delivered(reader string) []string {
	m.T.Helper()
	return m.delivered(reader, func() (items []store.Document) {
		for q := (feed.Query{Limit: 200, Touch: true}); ; {
			page := m.Page(reader, q)
			if items, q.Cursor = append(items, m.documents(page.Items)...), page.Next; q.Cursor == "" {
				return items
			}
		}
	})
}

// Delivered is Home, as Manual.Delivered has it.
func (p *Process) Delivered(reader string, query ...string) []string {
	p.t.Helper()
	return p.Manual().delivered(reader, func() []store.Document { return p.walk(reader, query) })
}

func (m Manual) delivered(reader string, read func() []store.Document) []string {
	m.T.Helper()
	warmed, found := m.rig.warmed.Load(reader)
	if !found {
		m.T.Fatalf("%s was never warmed, so their feed says nothing about delivery", reader)
	}
	lookups := func(result string) int { return Count(m.T, m.Metrics.CacheLookups.WithLabelValues("timeline", result)) }
	hits, misses := lookups("hit"), lookups("miss")
	items := read()
	if lookups("hit") == hits || lookups("miss") != misses {
		m.T.Fatalf("%s's feed did not come from a warm timeline, so it says nothing about delivery", reader)
	}
	if m.storedView(reader) != warmed {
		m.T.Fatalf("%s's timeline was rebuilt after it was warmed, so it says nothing about delivery", reader)
	}
	r, err := m.Feed.Inspect(m.Ctx, As(reader))
	Must(m.T, err)
	lacking, entries := r.Lacking(), r.Timeline.Entries.IDs()
	return Page{Items: slices.DeleteFunc(items, func(post store.Document) bool {
		return post.ID > r.Timeline.Entries.Floor && !slices.Contains(entries, post.ID) && !ids.Has(lacking, m.Number(post.Author))
	})}.Bodies()
}

// storedView is the part of a timeline that every rebuild or patch changes and nothing else does, or "".
func (m Manual) storedView(reader string) string {
	m.T.Helper()
	keys := m.rig.KeysOf(graph.HomeOf(m.Number(reader)), View)
	if len(keys) == 0 {
		return ""
	}
	return m.rig.RedisClient.Get(m.Ctx, keys[0]).Val()
}
