package main

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/fanline/fanline/bench/recipe"
)

// entry is a post. The benchmark numbers posts and writes the serial into the
// body. The system's id orders new posts; history has none and sorts below them.
type entry struct {
	id     int64
	serial int
}

// body returns the text of a post, about 140 bytes.
func body(serial int) string {
	return strconv.Itoa(serial) + " Took the slow train along the coast this morning and counted eleven lighthouses before the fog came in and hid the rest of the way."
}

// model is the plain definition of a feed: every post of every followee, newest first.
type model struct {
	world *world

	mu      sync.Mutex
	serials int
	posts   map[user][]entry
}

func newModel(w *world) *model {
	m := &model{world: w, serials: len(w.history), posts: map[user][]entry{}}
	for serial, author := range w.history {
		m.add(author, entry{serial: serial})
	}
	return m
}

func (m *model) nextSerial() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.serials++
	return m.serials - 1
}

func (m *model) add(author user, e entry) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.posts[author] = append(m.posts[author], e)
}

// feed returns the reader's newest n posts.
func (m *model) feed(reader user, n int) (feed []entry) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, author := range m.world.following[reader] {
		feed = append(feed, m.posts[author]...)
	}
	slices.SortFunc(feed, func(a, b entry) int { return cmp.Or(cmp.Compare(b.id, a.id), b.serial-a.serial) })
	return feed[:min(n, len(feed))]
}

// check compares the newest depth posts that a system serves with the model's.
func (m *model) check(s system, reader user, depth int) error {
	var got []string
	for cursor := ""; len(got) < depth; {
		var p page
		if err := s.home(reader, min(200, depth-len(got)), cursor, &p); err != nil {
			return err
		}
		for _, item := range p.Items {
			got = append(got, item.Body)
		}
		if cursor = p.NextCursor; cursor == "" || len(p.Items) == 0 {
			break
		}
	}
	want := m.feed(reader, depth)
	for i := range min(len(got), len(want)) {
		if got[i] != body(want[i].serial) {
			return fmt.Errorf("item %d of reader %d's feed is %.20q, want post %d (id %d)", i, reader, got[i], want[i].serial, want[i].id)
		}
	}
	if len(got) != len(want) {
		return fmt.Errorf("reader %d's feed has %d items, want %d", reader, len(got), len(want))
	}
	return nil
}

// pastPosts returns the history, a second apart and ending now.
func (w *world) pastPosts() []recipe.Post {
	posts, now := make([]recipe.Post, len(w.history)), time.Now().UTC().Truncate(time.Millisecond)
	for i, author := range w.history {
		at := now.Add(time.Duration(i-len(posts)) * time.Second)
		posts[i] = recipe.Post{ID: recipe.FirstID + int64(i), Author: author, Body: body(i), CreatedAt: at}
	}
	return posts
}

// recipeData returns the world with its timelines worked out.
func (w *world) recipeData(timelineCap int) recipe.Data {
	timelines := func(yield func(user, []int64) bool) {
		m := newModel(w)
		for _, reader := range w.readers {
			var ids []int64
			for _, e := range m.feed(reader, timelineCap) {
				ids = append(ids, recipe.FirstID+int64(e.serial))
			}
			if !yield(reader, ids) {
				return
			}
		}
	}
	return recipe.Data{Edges: w.edges, Active: w.active, Posts: w.pastPosts(), Timelines: timelines}
}
