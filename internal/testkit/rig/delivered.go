package rig

import (
	"fmt"

	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/graph"
)

// A read that finds a timeline cold rebuilds it from Postgres, and is then right even if nothing was
// ever delivered. So a test of delivery calls Warm before it posts and Delivered afterwards, which
// accepts a feed only from the very timeline that Warm left. A scheduler with adaptive delivery on may
// flip a follow at any time, which makes the timeline cold, so such a test runs without one.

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

// Delivered returns the bodies in a reader's whole feed. It ends the test unless they were read
// from the timeline that Warm noted. Nothing else may be reading feeds through this System.
func (m Manual) Delivered(reader string) (bodies []string) {
	m.T.Helper()
	m.fromWarmedTimeline(reader, func() {
		for q := (feed.Query{Limit: 200, Touch: true}); ; {
			page := m.Page(reader, q)
			if bodies, q.Cursor = append(bodies, m.Bodies(page.Items)...), page.Next; q.Cursor == "" {
				return
			}
		}
	})
	return bodies
}

// Delivered is Home, with the check of Manual.Delivered.
func (p *Process) Delivered(reader string, query ...string) (bodies []string) {
	p.t.Helper()
	p.Manual().fromWarmedTimeline(reader, func() { bodies = p.Home(reader, query...) })
	return bodies
}

func (m Manual) fromWarmedTimeline(reader string, read func()) {
	m.T.Helper()
	warmed, found := m.rig.warmed.Load(reader)
	if !found {
		m.T.Fatalf("%s was never warmed, so their feed says nothing about delivery", reader)
	}
	lookups := func(result string) int { return Count(m.T, m.Metrics.CacheLookups.WithLabelValues("timeline", result)) }
	hits, misses := lookups("hit"), lookups("miss")
	read()
	if lookups("hit") == hits || lookups("miss") != misses {
		m.T.Fatalf("%s's feed did not come from a warm timeline, so it says nothing about delivery", reader)
	}
	if m.storedView(reader) != warmed {
		m.T.Fatalf("%s's timeline was rebuilt after it was warmed, so it says nothing about delivery", reader)
	}
}

// storedView is the part of a timeline that every rebuild changes and nothing else does, or "".
func (m Manual) storedView(reader string) string {
	m.T.Helper()
	keys := m.rig.KeysOf(graph.HomeOf(m.Number(reader)), View)
	if len(keys) == 0 {
		return ""
	}
	return m.rig.RedisClient.Get(m.Ctx, keys[0]).Val()
}
