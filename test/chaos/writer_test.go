//go:build linux

package chaos

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"
)

// writer is a client with posts and edges that no other touches, so their order is known. After
// most writes it reads at once a feed that they change.
type writer struct {
	*load
	n      int
	random *rand.Rand
	fresh  []*post // neither edited nor deleted
	// An unanswered request can still land after its retry. Its edge is not changed again, or the
	// late request could rightly undo that change.
	unsure map[edge]bool
}

func (w *writer) write() {
	switch roll := w.random.IntN(10); {
	case roll < 2:
		const own = (readers - steadyReaders) / writers
		e := edge{follows, reader(steadyReaders + w.n*own + w.random.IntN(own)), author(w.random.IntN(authors))}
		if w.random.IntN(4) == 0 { // of a few authors only, or half of every feed would soon be muted
			e.kind, e.author = mutes, author(authors-1-w.random.IntN(4))
		}
		if !w.unsure[e] {
			w.unsure[e] = w.flip(e)
			w.read(e.reader)
		}
	case roll < 4 && len(w.fresh) > 0:
		p := w.fresh[len(w.fresh)-1]
		w.fresh = w.fresh[:len(w.fresh)-1]
		if roll == 2 {
			w.delete(p)
		} else {
			w.edit(p)
		}
		w.readFollowerOf(p.author)
	default:
		p := w.publish(author(w.random.IntN(authors)))
		w.fresh = append(w.fresh, p)
		w.readFollowerOf(p.author)
	}
}

func (l *load) edit(p *post) {
	l.history.during(func() {
		l.insist(http.MethodPatch, "/v1/posts/"+p.id.String(), fmt.Sprintf(`{"body":%q}`, p.body+editMark))
	}, &p.edited)
}

func (l *load) delete(p *post) {
	l.history.during(func() { l.insist(http.MethodDelete, "/v1/posts/"+p.id.String(), "") }, &p.deleted)
}

func (l *load) readFollowerOf(author string) {
	for _, r := range rand.Perm(readers) {
		l.history.mu.Lock()
		now := time.Now()
		follower, _ := l.history.shows(reader(r), author, span{now, now})
		l.history.mu.Unlock()
		if follower {
			l.read(reader(r))
			return
		}
	}
}
