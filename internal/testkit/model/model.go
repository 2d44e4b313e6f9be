// Package model is the definition of a home feed, in memory and as plain as it
// can be written. Tests hold the real system to it, so it shares no code with
// that system and makes no attempt to be fast.
package model

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"
)

// The writes that the definition refuses.
var (
	ErrBlocked  = errors.New("a block stands between the two users")
	ErrMissing  = errors.New("no such live post")
	ErrReposted = errors.New("the author has already reposted that post")
)

// Post is a post. Zero means absent in every optional field.
type Post struct {
	ID        int64
	Author    string
	Actor     string
	Body      string
	CreatedAt time.Time // orders the feed; ID breaks ties
	ReplyTo   int64
	RepostOf  int64

	// answers is the author of ReplyTo or, in a chain of self-replies, whom the first link
	// answered. It outlives that post, but not that user.
	answers string
}

type pair struct{ from, to string }

// World is everything that feeds depend on. It is not safe for concurrent use.
type World struct {
	posts                  map[int64]Post
	follows, mutes, blocks map[pair]bool
}

// New returns a world in which nothing has happened.
func New() *World {
	return &World{
		posts:   map[int64]Post{},
		follows: map[pair]bool{},
		mutes:   map[pair]bool{},
		blocks:  map[pair]bool{},
	}
}

// Follow adds an edge, unless either user blocks the other.
func (w *World) Follow(reader, author string) error {
	if w.blocked(reader, author) {
		return ErrBlocked
	}
	w.follows[pair{reader, author}] = true
	return nil
}

// Unfollow removes an edge.
func (w *World) Unfollow(reader, author string) { delete(w.follows, pair{reader, author}) }

// Follows reports whether the edge exists.
func (w *World) Follows(reader, author string) bool { return w.follows[pair{reader, author}] }

// Mute hides other from reader.
func (w *World) Mute(reader, other string) { w.mutes[pair{reader, other}] = true }

// Unmute brings back all that Mute hid.
func (w *World) Unmute(reader, other string) { delete(w.mutes, pair{reader, other}) }

// Block hides each user from the other and ends their follows.
func (w *World) Block(user, other string) {
	w.blocks[pair{user, other}] = true
	w.Unfollow(user, other)
	w.Unfollow(other, user)
}

// Unblock lifts user's block. The follows stay ended.
func (w *World) Unblock(user, other string) { delete(w.blocks, pair{user, other}) }

// Check says why Add would refuse p, which needs no ID yet.
func (w *World) Check(p Post) error {
	for _, id := range []int64{p.ReplyTo, p.RepostOf} {
		if _, live := w.Post(id); id != 0 && !live {
			return ErrMissing
		}
	}
	parent := w.posts[cmp.Or(p.ReplyTo, p.RepostOf)]
	shown := w.posts[parent.subject()]
	for _, other := range []string{parent.Author, parent.Actor, shown.Author, shown.Actor} {
		if w.blocked(cmp.Or(p.Actor, p.Author), other) {
			return ErrBlocked
		}
	}
	if p.RepostOf == 0 {
		return nil
	}
	original := w.posts[p.RepostOf].subject()
	for _, q := range w.posts {
		if q.Author == p.Author && q.RepostOf == original {
			return ErrReposted
		}
	}
	return nil
}

// Add publishes p. A repost of a repost points at the original.
func (w *World) Add(p Post) error {
	if err := w.Check(p); err != nil {
		return err
	}
	if p.RepostOf != 0 {
		p.RepostOf = w.posts[p.RepostOf].subject()
	}
	parent := w.posts[p.ReplyTo]
	p.answers = parent.Author
	if parent.Author == p.Author && parent.ReplyTo != 0 {
		p.answers = parent.answers
	}
	w.posts[p.ID] = p
	return nil
}

// Post returns a live post: neither it nor what it reposts has been deleted.
func (w *World) Post(id int64) (Post, bool) {
	p, stored := w.posts[id]
	_, whole := w.posts[p.subject()]
	return p, stored && whole
}

// Edit replaces a live post's body.
func (w *World) Edit(id int64, body string) error {
	p, live := w.Post(id)
	if !live {
		return ErrMissing
	}
	p.Body = body
	w.posts[id] = p
	return nil
}

// Delete removes a post, which also hides its reposts.
func (w *World) Delete(id int64) { delete(w.posts, id) }

// Erase removes a user's edges and their posts, as author or actor. Whoever
// takes the name next is a stranger to all of it.
func (w *World) Erase(user string) {
	for _, edges := range []map[pair]bool{w.follows, w.mutes, w.blocks} {
		maps.DeleteFunc(edges, func(e pair, _ bool) bool { return e.from == user || e.to == user })
	}
	for id, p := range w.posts {
		switch user {
		case p.Author, p.Actor:
			delete(w.posts, id)
		case p.answers:
			p.answers = ""
			w.posts[id] = p
		}
	}
}

// Home returns the reader's whole feed, newest first.
func (w *World) Home(reader string) []Post {
	oldestFirst := slices.SortedFunc(maps.Values(w.posts), func(a, b Post) int {
		return cmp.Or(a.CreatedAt.Compare(b.CreatedAt), cmp.Compare(a.ID, b.ID))
	})
	var feed []Post
	shown := map[int64]bool{}
	for _, p := range oldestFirst {
		if w.visible(reader, p) && !shown[p.subject()] {
			shown[p.subject()] = true
			feed = append(feed, p)
		}
	}
	slices.Reverse(feed)
	return feed
}

// visible applies every rule but the one that a post appears only once.
func (w *World) visible(reader string, p Post) bool {
	subject, live := w.posts[p.subject()]
	if !live || !w.Follows(reader, p.Author) {
		return false
	}
	for _, user := range []string{p.Author, p.Actor, subject.Author, subject.Actor} {
		if w.hides(reader, user) {
			return false
		}
	}
	return p.ReplyTo == 0 || p.answers == p.Author || p.answers == reader ||
		w.Follows(reader, p.answers) && !w.hides(reader, p.answers)
}

func (w *World) hides(reader, other string) bool {
	return w.mutes[pair{reader, other}] || w.blocked(reader, other)
}

func (w *World) blocked(a, b string) bool { return w.blocks[pair{a, b}] || w.blocks[pair{b, a}] }

// subject is the post that p shows: its original, or itself.
func (p Post) subject() int64 { return cmp.Or(p.RepostOf, p.ID) }
