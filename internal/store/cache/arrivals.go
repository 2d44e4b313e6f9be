package cache

import (
	"sort"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/store"
)

// tail is the newest posts of some kind, in order of arrival. Above floor, it lacks only imported ones.
// Snapshots share the slice, so it only ever grows at the end and shrinks at the front.
type tail struct {
	posts []store.NewPost
	floor ids.Arrival
}

func (t *tail) after(arrival ids.Arrival) []store.NewPost {
	return t.posts[sort.Search(len(t.posts), func(i int) bool { return t.posts[i].Arrival > arrival }):]
}

func (t *tail) trim(limit int) {
	if over := len(t.posts) - limit; over > 0 {
		t.posts, t.floor = t.posts[over:], t.posts[over-1].Arrival
	}
}

// arrivals is what a snapshot knows of the order in which posts were accepted.
type arrivals struct {
	all       tail
	backdated tail // which reaches much further back
	// An imported post counts as having arrived at its own date, which the tail may have passed.
	newestImported ids.Arrival
}

func (a *arrivals) extend(posts []store.NewPost, log []store.Change) {
	a.all.posts = append(a.all.posts, posts...)
	for _, post := range posts {
		if post.Arrival != ids.Arrival(post.ID) {
			a.backdated.posts = append(a.backdated.posts, post)
		}
	}
	for _, change := range log {
		if change.Kind == store.PostsImported {
			a.newestImported = max(a.newestImported, ids.Arrival(change.Subject))
		}
	}
}

// ArrivedAfter returns the later posts in order of arrival. kept is false if the cache lacks some.
func (s *Snapshot) ArrivedAfter(arrival ids.Arrival) (posts []store.NewPost, kept bool) {
	return s.arrivals.all.after(arrival), max(s.arrivals.all.floor, s.arrivals.newestImported) <= arrival
}

// BackdatedAfter is ArrivedAfter for the posts whose id is below their arrival.
func (s *Snapshot) BackdatedAfter(arrival ids.Arrival) (posts []store.NewPost, kept bool) {
	return s.arrivals.backdated.after(arrival), s.arrivals.backdated.floor <= arrival
}
