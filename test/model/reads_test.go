package model_test

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"pgregory.net/rapid"

	"github.com/fanline/fanline/internal/feed"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/testkit/model"
	"github.com/fanline/fanline/internal/testkit/rig"
)

// entry is what the model tests compare of a feed's item. It holds no id, so a failure reads the
// same on each run, which rapid needs in order to shrink it.
type entry struct {
	Author, Actor, Body, Original string
}

// document is an item as clients get it.
type document struct {
	store.Document
	Original *store.Document `json:"original"`
}

func (d document) entry() entry {
	e := entry{Author: d.Author, Actor: d.Actor, Body: d.Body}
	if d.Original != nil {
		e.Original = d.Original.Body
	}
	return e
}

func entriesOf(t rapid.TB, items []store.Item) []entry {
	entries := make([]entry, len(items))
	for i, item := range items {
		var d document
		rig.Must(t, json.Unmarshal(item.AppendJSON(nil), &d))
		entries[i] = d.entry()
	}
	return entries
}

func defined(w *model.World, posts []model.Post) []entry {
	entries := make([]entry, len(posts))
	for i, p := range posts {
		original, _ := w.Post(p.RepostOf)
		entries[i] = entry{p.Author, p.Actor, p.Body, original.Body}
	}
	return entries
}

// walk pages a feed to its end, changing pod at each page, and checks it against the model.
func (m *machine) walk(reader string, q feed.Query, pod int) (items []store.Item, sync string) {
	what := fmt.Sprintf("%s, %+v from pod %d", reader, q, pod)
	for ; ; pod++ {
		page := m.pods[pod%len(m.pods)].Page(reader, q)
		if len(page.Items) > q.Limit || page.Next != "" && len(page.Items) < q.Limit && !m.shortPages {
			m.t.Fatalf("%s: a page of %d after %d items; more to come: %t", what, len(page.Items), len(items), page.Next != "")
		}
		if items, sync, q.Cursor = append(items, page.Items...), page.Sync, page.Next; q.Cursor == "" || len(items) > len(m.posts) {
			break
		}
	}
	rig.Equal(m.t, what, entriesOf(m.t, items), defined(m.world, m.world.Home(reader)))
	return items, sync
}

// read is a visit of any kind. With no scores, the ranked order is also the newest first. It
// ranks what one long page holds, so it lacks the rest if that page is cut short.
func (m *machine) read(reader string) (items []store.Item, sync string) {
	kind := pick(m, "read", "cached", "cached", "cached", "cached", "untouched", "strong", "top")
	return m.walk(reader, feed.Query{
		Limit: pick(m, "limit", 1, 2, 3, 5, 50),
		Touch: kind != "untouched", Strong: kind == "strong", Top: kind == "top" && !m.shortPages,
	}, pick(m, "pod", 0, 1))
}

// verify checks the timelines themselves, since a read that merges can hide a lost delivery.
func (m *machine) verify() {
	for _, reader := range users {
		verdict, err := m.pods[0].Ops.Verify(m.ctx, reader)
		rig.Must(m.t, err)
		rig.Equal(m.t, reader+"'s timeline has the wrong edges", verdict.WrongEdges, false)
		rig.Equal(m.t, "delivered posts that "+reader+"'s timeline lacks", len(verdict.Missing), 0)
	}
}

// audit delivers everything, and then checks every feed and every client.
func (m *machine) audit() {
	m.drain()
	for i, reader := range users {
		m.walk(reader, feed.Query{Limit: 3}, i)
		m.walk(reader, feed.Query{Limit: 200, Strong: true}, i+1)
		m.poll(reader)
	}
}

// client is an app that loaded a feed once and has polled for updates since.
type client struct {
	sync     string
	sent     map[int64]bool
	excused  map[int64]bool // the posts that updates do not owe it
	mayReset bool
}

func (m *machine) load(reader string) {
	items, sync := m.read(reader)
	m.clients[reader] = &client{sync: sync, sent: map[int64]bool{}, excused: map[int64]bool{}}
	for _, item := range items {
		m.clients[reader].sent[int64(item.ID)] = true
	}
}

func (m *machine) mayReset(readers ...string) {
	for _, reader := range readers {
		m.clients[reader].mayReset = true
	}
}

// excuseHidden notes the posts that are out of a feed now. One that comes back is not new.
func (m *machine) excuseHidden() {
	for reader, c := range m.clients {
		home := m.world.Home(reader)
		for _, p := range m.posts {
			if !slices.ContainsFunc(home, func(q model.Post) bool { return q.ID == p.ID }) {
				c.excused[p.ID] = true
			}
		}
	}
}

// poll catches a client up, by updates or by resuming a stream, and checks that it skipped and repeated nothing.
func (m *machine) poll(reader string) {
	c := m.clients[reader]
	catchUp := m.updates
	if pick(m, "by stream", false, false, true) {
		catchUp = m.resume
	}
	items, reset := catchUp(reader, c)
	if reset {
		rig.Equal(m.t, reader+" had cause to reset", c.mayReset, true)
		m.load(reader)
		return
	}
	home := m.world.Home(reader)
	for i, e := range entriesOf(m.t, items) {
		if c.sent[int64(items[i].ID)] {
			m.t.Fatalf("%s was sent %v twice", reader, e)
		}
		if c.sent[int64(items[i].ID)] = true; !slices.Contains(defined(m.world, home), e) {
			m.t.Fatalf("%s was sent %v, which is not in their feed", reader, e)
		}
	}
	skipped := slices.DeleteFunc(home, func(p model.Post) bool { return c.sent[p.ID] || c.excused[p.ID] || m.imported[p.ID] })
	rig.Equal(m.t, "posts that "+reader+" was never sent", defined(m.world, skipped), nil)
}

func (m *machine) updates(reader string, c *client) (items []store.Item, reset bool) {
	pod, limit := m.pod(), pick(m, "limit", 1, 2, 50)
	unread, _, err := m.pod().Live.Unread(m.ctx, rig.As(reader), c.sync)
	rig.Must(m.t, err)
	for range len(m.posts) + 1 {
		u, err := pod.Live.Updates(m.ctx, rig.As(reader), c.sync, limit)
		rig.Must(m.t, err)
		if items, c.sync = append(items, u.Items...), u.Sync; u.More {
			continue
		}
		if !u.Reset {
			others := slices.DeleteFunc(entriesOf(m.t, items), func(e entry) bool { return e.Author == reader || e.Actor == reader })
			rig.Equal(m.t, reader+"'s unread count", unread, min(len(others), 100))
		}
		return items, u.Reset
	}
	m.t.Fatalf("%s's updates make no progress", reader)
	return nil, false
}

// resume opens a stream where the client left off, and keeps it open while some more is posted.
func (m *machine) resume(reader string, c *client) (items []store.Item, reset bool) {
	stream, err := m.pod().Live.Stream(m.ctx, rig.As(reader), "since", c.sync)
	rig.Must(m.t, err)
	defer stream.Close()
	missed, err := stream.Next(m.ctx, 0)
	rig.Must(m.t, err)
	for range pick(m, "posts while it is open", 0, 0, 1, 3) {
		m.post(m.followee(reader))
	}
	live, err := stream.Next(m.ctx, 0)
	rig.Must(m.t, err)
	for _, event := range slices.Concat(missed, live) {
		if event.Reset {
			return nil, true
		}
		items, c.sync = append(items, event.Item), event.Sync
	}
	return items, false
}
