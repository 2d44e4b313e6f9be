//go:build linux

package chaos

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/fanline/fanline/internal/platform/ids"
	"github.com/fanline/fanline/internal/store"
	"github.com/fanline/fanline/internal/testkit/rig"
)

// span is the time from a request's first sending to its answer. A write takes effect somewhere
// within its span. The zero span is a write that was never sent, and one with no end is in flight.
type span struct{ start, end time.Time }

// precedes reports whether the read must show the write.
func (write span) precedes(read span) bool {
	return !write.end.IsZero() && write.end.Before(read.start)
}

// mayPrecede reports whether the read may show the write.
func (write span) mayPrecede(read span) bool {
	return !write.start.IsZero() && write.start.Before(read.end)
}

const editMark = " edited"

// post is known by its body, which is unique, because a read can show it before its id is known.
type post struct {
	author, body             string
	id                       ids.Post
	imported                 bool // so updates need not announce it
	created, edited, deleted span
}

type edgeKind string

const (
	follows edgeKind = "following"
	mutes   edgeKind = "mutes"
)

type edge struct {
	kind           edgeKind
	reader, author string
}

func (e edge) path() string { return rig.User(e.reader) + "/" + string(e.kind) + "/" + e.author }

// history is the oracle: every write and when it was made, from which follows what any read must
// show and what it may. It never asks whether a post has been delivered.
type history struct {
	mu       sync.Mutex
	byBody   map[string]*post
	byAuthor map[string][]*post
	// flips has each reader's edges. The first flip of an edge adds it, the second removes it, and so on.
	flips map[string]map[edge][]*span
	// forkedAt is when Postgres last lost writes that reads may have shown.
	forkedAt time.Time
}

func newHistory() *history {
	return &history{byBody: map[string]*post{}, byAuthor: map[string][]*post{}, flips: map[string]map[edge][]*span{}}
}

// during records that the writes take effect while send runs.
func (h *history) during(send func(), writes ...*span) {
	h.mu.Lock()
	now := time.Now()
	for _, w := range writes {
		w.start = now
	}
	h.mu.Unlock()
	send()
	h.mu.Lock()
	defer h.mu.Unlock()
	now = time.Now()
	for _, w := range writes {
		w.end = now
	}
}

// create records new posts, which send stores. It returns their ids, in order.
func (h *history) create(posts []*post, send func() []store.Document) {
	var writes []*span
	h.mu.Lock()
	for _, p := range posts {
		h.byBody[p.body], h.byAuthor[p.author] = p, append(h.byAuthor[p.author], p)
		writes = append(writes, &p.created)
	}
	h.mu.Unlock()
	h.during(func() {
		stored := send()
		h.mu.Lock()
		defer h.mu.Unlock()
		for i, document := range stored {
			posts[i].id = document.ID
		}
	}, writes...)
}

// flip returns the span for the edge's next change, and whether that adds it.
func (h *history) flip(e edge) (write *span, adds bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.flips[e.reader] == nil {
		h.flips[e.reader] = map[edge][]*span{}
	}
	write, earlier := new(span), h.flips[e.reader][e]
	h.flips[e.reader][e] = append(earlier, write)
	return write, len(earlier)%2 == 0
}

// erasure returns the spans of all that erasing an author removes. No other write may be in flight.
func (h *history) erasure(author string) (writes []*span) {
	for _, p := range h.byAuthor[author] {
		if p.deleted.start.IsZero() {
			writes = append(writes, &p.deleted)
		}
	}
	for _, edges := range h.flips {
		for e, flips := range edges {
			if e.author == author && len(flips)%2 == 1 {
				write, _ := h.flip(e)
				writes = append(writes, write)
			}
		}
	}
	return writes
}

// forget undoes the writes sent after a moment at which none was in flight.
func (h *history) forget(after time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	lost := func(write *span) bool { return write.start.After(after) }
	for _, p := range h.byBody {
		for _, write := range []*span{&p.created, &p.edited, &p.deleted} {
			if lost(write) {
				*write = span{}
			}
		}
	}
	for _, edges := range h.flips {
		for e, flips := range edges {
			edges[e] = slices.DeleteFunc(flips, lost)
		}
	}
}

func (h *history) noteFork() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.forkedAt = time.Now()
}

// stands says whether the read must find the edge, and whether it may.
func (h *history) stands(e edge, read span) (must, may bool) {
	for _, flip := range h.flips[e.reader][e] {
		if flip.precedes(read) {
			must, may = !must, !may
		} else if flip.mayPrecede(read) {
			return false, true
		}
	}
	return must, may
}

// shows says whether the read must show the author's posts to the reader, and whether it may.
func (h *history) shows(reader, author string, read span) (must, may bool) {
	mustFollow, mayFollow := h.stands(edge{follows, reader, author}, read)
	mustMute, mayMute := h.stands(edge{mutes, reader, author}, read)
	return mustFollow && !mayMute, mayFollow && !mustMute
}

func (h *history) postOf(item store.Document) *post {
	return h.byBody[strings.TrimSuffix(item.Body, editMark)]
}

// surplus describes the first item that the read may not show, or is "".
func (h *history) surplus(reader string, items []store.Document, below ids.Post, read span) string {
	for _, item := range items {
		p, edited := h.postOf(item), strings.HasSuffix(item.Body, editMark)
		_, followed := h.shows(reader, item.Author, read)
		var fault string
		switch {
		case item.ID >= below:
			fault = "is repeated or out of order"
		case p == nil || !p.created.mayPrecede(read):
			fault = "was never stored, or was lost with the old primary"
		case p.author != item.Author || p.created.precedes(read) && p.id != item.ID:
			fault = fmt.Sprintf("was stored as %s by %s", p.id, p.author)
		case p.deleted.precedes(read):
			fault = fmt.Sprint("was deleted ", read.start.Sub(p.deleted.end), " earlier")
		case edited && !p.edited.mayPrecede(read) || !edited && p.edited.precedes(read):
			fault = "has the wrong body"
		case !followed:
			fault = "is by someone muted or not followed"
		}
		if fault != "" {
			return fmt.Sprintf("%s was shown post %s by %s, which %s", reader, item.ID, item.Author, fault)
		}
		below = item.ID
	}
	return ""
}

// missing describes a post that is due to the reader, and that lacks says they have not been shown, or is "".
// While an edge is in flight, a read that shows one post of its author's owes them all.
func (h *history) missing(reader string, items []store.Document, read span, lacks func(*post) bool) string {
	for e := range h.flips[reader] {
		due, _ := h.shows(reader, e.author, read)
		if !due && !slices.ContainsFunc(items, func(item store.Document) bool { return item.Author == e.author }) {
			continue
		}
		for _, p := range h.byAuthor[e.author] {
			if lacks(p) && p.created.precedes(read) && !p.deleted.mayPrecede(read) {
				return fmt.Sprintf("%s was not shown post %s by %s, acknowledged %s earlier", reader, p.id, p.author, read.start.Sub(p.created.end))
			}
		}
	}
	return ""
}

const aboveAll ids.Post = math.MaxInt64

// floorOf is the id down to which a page holds the whole feed.
func floorOf(page rig.Page) ids.Post {
	if page.Next == "" || len(page.Items) == 0 {
		return 0
	}
	return page.Items[len(page.Items)-1].ID
}

// judgePage says what is wrong with a page of the feed below an id, or is "".
func (h *history) judgePage(reader string, page rig.Page, limit int, below ids.Post, read span) string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if len(page.Items) > limit || len(page.Items) < limit && page.Next != "" {
		return fmt.Sprintf("%s got a page of %d for a limit of %d", reader, len(page.Items), limit)
	}
	if fault := h.surplus(reader, page.Items, below, read); fault != "" {
		return fault
	}
	floor := floorOf(page)
	return h.missing(reader, page.Items, read, func(p *post) bool {
		return floor <= p.id && p.id < below && !slices.ContainsFunc(page.Items, func(item store.Document) bool { return item.ID == p.id })
	})
}
